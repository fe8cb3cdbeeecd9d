//! The `edit` tool: replaces a piece of a file and leaves every other byte alone.

mod locate;
mod miss;
mod splice;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use self::locate::{Failure, Leniency};
use super::change::{Change, Draft, Old, Writer};
use super::document::{MAX_FILE_BYTES, unescape_tags};
use super::near::Near;
use super::place::Place;
use super::write;
use crate::conversation::{ToolResult, ToolSpec};
use crate::text::count;
use crate::tools::{Consent, Context, Tool, ToolError, lenient, parse, spec};

pub struct Edit(pub Writer);

#[derive(Deserialize)]
struct Arguments {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    replace_all: bool,
}

#[async_trait]
impl Tool for Edit {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "Relative path of the file"},
            "old_string": {"type": "string", "description": "Exact text now in the file"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
        });
        spec(
            "edit",
            "Replace text inside a file. old_string must occur once, unless replace_all is true.",
            json!({"type": "object", "properties": properties, "required": ["path", "old_string", "new_string"]}),
        )
    }

    async fn run(&self, arguments: &str, context: &Context) -> Result<ToolResult, ToolError> {
        let arguments: Arguments = parse(arguments)?;
        let place = Place::find(&arguments.path, context).await?;
        // A miss shows lines of the file, so an edit is a read too. A hook that asks is heard once, at the write.
        let consent = if context.consent == Consent::MustAsk { Consent::AsRuled } else { context.consent };
        place.may_read(&Context { consent, ..context.clone() }).await?;
        self.0.apply(place, arguments, context).await
    }
}

impl Change for Arguments {
    fn draft(&self, place: &Place, old: Option<&Old>, context: &Context) -> Result<Draft, ToolError> {
        let document = match old {
            _ if self.old_string.is_empty() && old.is_none_or(|old| old.bytes.is_empty()) => {
                return write::create(place, &self.new_string);
            }
            None => return Err(Near::find(place, context).error(place, context)),
            Some(old) => &old.document,
        };
        // A file whose lines end in CR alone is edited as if they ended in LF.
        let ends_in_cr = document.text.contains('\r') && !document.text.contains('\n');
        let [text, old, new] = [&document.text, &self.old_string, &self.new_string].map(|text| -> Cow<str> {
            if ends_in_cr { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
        });
        let edited = replace(&text, &old, &new, self.replace_all).map_err(|failure| {
            let why = miss::explain(&failure, &text, &old, &new);
            ToolError::Failed(format!("{} was not changed: {why}", place.name))
        })?;
        let text = if ends_in_cr { edited.text.replace('\n', "\r") } else { edited.text };
        let bytes = document.encoding.encode(&text).map_err(|lacking| {
            place.cannot(
                "edit",
                format!("it is not UTF-8, and its encoding has no {lacking:?}. Use ASCII, or an escape"),
            )
        })?;
        let how = match edited.leniency {
            Leniency::Exact => "",
            Leniency::Punctuation => " old_string differed from the file in trailing spaces or punctuation.",
            Leniency::Spacing => " old_string had other spaces between its words, and the file's were kept.",
            Leniency::Indentation => " old_string was indented differently, and new_string was shifted to fit.",
        };
        let at = if edited.places == 1 { format!("line {}", edited.line) } else { count(edited.places, "place") };
        Ok(Draft { bytes, report: format!("Edited {} at {at}.{how}", place.name), places: edited.places })
    }
}

#[derive(Debug)]
struct Edited {
    text: String,
    places: usize,
    /// Where the first place starts, from 1.
    line: usize,
    leniency: Leniency,
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<Edited, Failure> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    match replace_as_given(text, &old, &new, all) {
        Err(Failure::Missing) if old.contains("&lt;") => {
            replace_as_given(text, &unescape_tags(&old), &unescape_tags(&new), all)
        }
        result => result,
    }
}

fn replace_as_given(text: &str, old: &str, new: &str, all: bool) -> Result<Edited, Failure> {
    let (leniency, places) = locate::locate(text, old, new, all)?;
    let removed: usize = places.iter().map(|place| place.len()).sum();
    if (text.len() - removed).saturating_add(places.len().saturating_mul(new.len())) as u64 > MAX_FILE_BYTES {
        return Err(Failure::TooLarge);
    }
    let edited = splice::splice(text, &places, old, new, leniency).ok_or(Failure::Missing)?;
    if edited == text {
        return Err(Failure::NoChange);
    }
    Ok(Edited { text: edited, places: places.len(), line: miss::line_at(text, places[0].start) + 1, leniency })
}
