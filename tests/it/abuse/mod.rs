//! Interrupts, kills and faults at random moments.
