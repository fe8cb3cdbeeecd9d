//! This module reports the progress of setting up the local model.

use async_trait::async_trait;

/// A listener shows the user how the download and the start of the local model are going.
#[async_trait]
pub trait SetupListener: Send {
    async fn on_status(&mut self, text: String);
    async fn on_download(&mut self, label: &str, done: u64, total: u64);
}

pub fn size_in_words(bytes: u64) -> String {
    match bytes as f64 / 1e6 {
        megabytes @ 1000.0.. => format!("{:.1} GB", megabytes / 1000.0),
        megabytes => format!("{} MB", megabytes.ceil()),
    }
}
