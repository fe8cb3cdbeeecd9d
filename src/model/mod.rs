//! This module sends requests to models. It finds the server, speaks its dialect, and retries or explains a failure.

mod api_error;
mod ask;
mod catalog;
mod client;
mod dialect;
mod endpoint;
mod error;
mod explain;
pub mod http;
mod known;
pub mod local;
mod media;
mod partial_reply;
mod prices;
mod providers;
mod request;
mod server_info;
mod stream;
mod think_tags;
mod window;

pub use catalog::{Catalog, DirectServer, DiscoveredModel};
pub use client::Model;
pub use error::{ModelError, ModelErrorKind};
pub use request::{Completion, ModelRequest, ReplyEnding, ReplyListener, ReplyProgress};
#[allow(unused_imports)]
pub use {client::ImageLimits, known::EditTool};
