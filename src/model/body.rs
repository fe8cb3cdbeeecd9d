//! This module builds a request's body: the dialect's encoding, changed by the config and by what the server refused.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::api_error::ApiError;
use super::client::{Model, Workarounds};
use super::dialect::WireRequest;
use super::known::ThinkingStyle;
use super::optional_fields::{self, CACHE_MARKERS, PROGRESS_NOTES};
use super::providers::Vendor;
use super::request::ModelRequest;
use crate::protocol::Api;

/// This is an encoded request, with what must be known to send it and to read its reply.
pub struct RequestBody {
    pub bytes: Bytes,
    /// Claude is asked for its progress notes in place of its reasoning.
    pub has_notes: bool,
}

impl RequestBody {
    /// The optional field of this body that the server's error is about.
    pub fn field_named_in(&self, error: &ApiError) -> Option<&'static str> {
        optional_fields::named_in(error.rejection()?, &serde_json::from_slice(&self.bytes).ok()?)
    }
}

impl Model {
    pub(super) fn encode(
        &self,
        request: ModelRequest<'_>,
        max_output_tokens: Option<u64>,
        workarounds: &Workarounds,
    ) -> RequestBody {
        let configured = self.settings.omit.iter().map(|path| path.trim());
        let omitted: Vec<&str> = configured.chain(workarounds.dropped_fields.iter().copied()).collect();
        let has_notes = self.writes_notes()
            && ![PROGRESS_NOTES, "thinking", "thinking.display"].iter().any(|path| omitted.contains(path));
        let mut bytes = self.endpoint.dialect.encode(&WireRequest {
            request,
            model: &self.id,
            vendor: self.endpoint.vendor,
            known: self.known.as_ref(),
            max_output_tokens: if workarounds.lowers_cap { self.settings.max_output_tokens } else { max_output_tokens },
            effort: self.effort(),
            has_notes,
            marks_cache: self.is_claude() && !omitted.contains(&CACHE_MARKERS),
            alternates: workarounds.alternates,
        });
        if !(omitted.is_empty() && self.settings.extra_body.is_empty())
            && let Ok(mut fields) = serde_json::from_slice(&bytes)
        {
            merge(&mut fields, &self.settings.extra_body);
            let mut body = Value::Object(fields);
            for path in omitted {
                optional_fields::remove(&mut body, path);
            }
            bytes = body.to_string().into_bytes();
        }
        RequestBody { bytes: bytes.into(), has_notes }
    }

    /// The output cap to send: the config's, or for Claude the most that it can write. Other servers default to that.
    pub(super) async fn output_cap(&self) -> Option<u64> {
        if self.settings.max_output_tokens.is_some() || !self.is_claude() {
            return self.settings.max_output_tokens;
        }
        let reported = self.window.reported(&self.endpoint, &self.id).await.max_output;
        reported.or(self.known.map(|known| known.max_output))
    }

    fn is_claude(&self) -> bool {
        let is_self_hosted = !self.endpoint.vendor.is_hosted() && self.endpoint.vendor != Vendor::Unknown;
        let is_listed = self.known.is_some_and(|known| known.vendor == Vendor::Anthropic);
        is_listed || (!is_self_hosted && self.id.to_lowercase().contains("claude"))
    }

    /// The Claude models that always think put their notes to the user in thinking blocks. Only a beta tells those
    /// from reasoning, and it hides the reasoning, so it is not used when the user has asked to see that.
    fn writes_notes(&self) -> bool {
        let always_thinks = (self.known)
            .is_some_and(|known| known.thinking == ThinkingStyle::Adaptive && !known.efforts().contains(&"none"));
        always_thinks
            && (self.endpoint.vendor, self.endpoint.api) == (Vendor::Anthropic, Api::Messages)
            && !self.shows_reasoning
            && !self.settings.extra_body.contains_key("thinking")
    }
}

/// Merges tables key by key. Any other value replaces the one that was there.
pub fn merge(base: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match (base.get_mut(name), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            _ => drop(base.insert(name.clone(), value.clone())),
        }
    }
}
