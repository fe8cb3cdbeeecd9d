//! Which images and PDFs a model can take.

use super::endpoint::Endpoint;
use super::providers::Vendor;
use super::served;
use crate::conversation::{Attachment, Content, Conversation, Entry};

/// Whether a request holds images or PDFs, and so whether they can be why it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Media {
    None,
    /// Only ones that a reply has followed, though maybe another model's.
    Answered,
    New,
}

impl Media {
    pub fn of(conversation: &Conversation) -> Self {
        let entries = conversation.entries();
        match entries.iter().rposition(|entry| Entry::has_media(entry)) {
            None => Self::None,
            // The results of the last reply's calls are new to the model too.
            Some(last) if last + 1 >= conversation.answered() => Self::New,
            Some(_) => Self::Answered,
        }
    }
}

pub fn refusal(endpoint: &Endpoint, attachment: &Attachment) -> Option<String> {
    let name = &attachment.name;
    let (encoded, limit) = match (&attachment.content, endpoint.vendor) {
        (Content::Text(_), _) => return None,
        (Content::Pdf { .. }, Vendor::DeepSeek | Vendor::Ollama | Vendor::LlamaCpp | Vendor::Vllm) => {
            return Some(format!("{name} is a PDF, which this provider can't take. Attach its text instead."));
        }
        (Content::Image { base64, .. }, _) => (base64.len(), endpoint.dialect.max_image_bytes()),
        (Content::Pdf { base64 }, _) => (base64.len(), endpoint.dialect.max_pdf_bytes()),
    };
    let megabytes = |encoded: usize| encoded as f64 * 0.75 / f64::from(1 << 20);
    (encoded > limit).then(|| {
        format!("{name} is too big for this provider: {:.2} MB, over {:.2} MB.", megabytes(encoded), megabytes(limit))
    })
}

/// Ollama takes an image for a model that can't see, and drops it without a word.
pub async fn would_be_ignored(endpoint: &Endpoint, id: &str) -> bool {
    served::abilities(endpoint, id).await.is_some_and(|abilities| !abilities.iter().any(|ability| ability == "vision"))
}
