//! A scripted model on loopback, as strict as the real services.
