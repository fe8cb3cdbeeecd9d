//! Dialects, providers and faults.
