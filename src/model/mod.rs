//! This module sends requests to models. It finds the server, speaks its dialect, and retries or explains a failure.

mod api_error;
mod ask;
mod attempt;
mod body;
mod catalog;
mod client;
mod dialect;
mod effort;
mod endpoint;
mod error;
mod explain;
pub mod http;
mod key_command;
mod known;
pub mod local;
mod local_ports;
mod media;
mod optional_fields;
mod partial_reply;
mod prices;
mod providers;
mod request;
mod retries;
mod server_info;
mod stream;
mod think_tags;
mod window;

pub use catalog::{Catalog, DirectServer, DiscoveredModel, ResolveError};
pub use client::ImageLimits;
pub use client::Model;
pub use error::{ModelError, ModelErrorKind};
pub use local_ports::local_ports;
pub use request::{Charge, Completion, ModelRequest, ReplyEnding, ReplyListener, ReplyProgress};
