//! Carries the protocol over a socket, for `attach` and `send`.
