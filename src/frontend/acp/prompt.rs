//! Turns the blocks of an editor's prompt into a line of text and the files that come with it.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use url::Url;

use crate::protocol::{Upload, UploadContent};
use crate::util::text::code;

/// A prompt as the engine takes it.
#[derive(Default)]
pub struct EditorPrompt {
    /// Each file is named in backticks where it stood, so only what the user typed can be a command.
    pub text: String,
    pub uploads: Vec<Upload>,
}

impl EditorPrompt {
    /// The error says which kind of block can't be used.
    pub fn read(blocks: Vec<ContentBlock>) -> Result<Self, &'static str> {
        let mut prompt = Self::default();
        for block in blocks {
            match block {
                ContentBlock::Text(block) => prompt.add('\n', &block.text),
                ContentBlock::ResourceLink(link) => prompt.mention(&name_of(&link.uri)),
                ContentBlock::Image(image) => {
                    let file = image.uri.filter(|uri| uri.starts_with("file:"));
                    let name = file.map_or_else(|| format!("image {}", prompt.uploads.len() + 1), |uri| name_of(&uri));
                    prompt.attach(name, UploadContent::Base64(image.data));
                }
                ContentBlock::Resource(block) => match block.resource {
                    EmbeddedResourceResource::TextResourceContents(file) => {
                        prompt.attach(name_of(&file.uri), UploadContent::Text(file.text));
                    }
                    EmbeddedResourceResource::BlobResourceContents(file) => {
                        prompt.attach(name_of(&file.uri), UploadContent::Base64(file.blob));
                    }
                    _ => return Err("A resource must hold text or a blob."),
                },
                _ => return Err("A prompt can hold text, images and resources, but no audio."),
            }
        }
        Ok(prompt)
    }

    fn attach(&mut self, name: String, content: UploadContent) {
        self.mention(&name);
        self.uploads.push(Upload { name, content });
    }

    fn mention(&mut self, name: &str) {
        self.add(' ', &code(name));
    }

    /// Some editors cut one sentence into blocks, with its spaces, and others send blocks that stand alone.
    fn add(&mut self, separator: char, text: &str) {
        let is_word = |c: char| !c.is_whitespace();
        if self.text.ends_with(is_word) && text.starts_with(is_word) {
            self.text.push(separator);
        }
        self.text.push_str(text);
    }
}

/// A file's path, with the lines of a selection if the address has them. Any other address stays as it is.
fn name_of(uri: &str) -> String {
    let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| {
        let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
        Some(format!("{}{lines}", url.to_file_path().ok()?.display()))
    });
    path.unwrap_or_else(|| uri.to_owned())
}
