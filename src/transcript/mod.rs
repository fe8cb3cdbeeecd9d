//! Events rendered as lines.
