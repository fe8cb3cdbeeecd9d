//! Hang-ups, attach and send.
