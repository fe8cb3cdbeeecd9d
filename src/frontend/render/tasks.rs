//! The one-line news about tasks that every front end words in the same way.

use super::visible;
use crate::protocol::Event;
use crate::util::text::{one_line, some_of};

/// How many characters of a message or a command are quoted.
const QUOTED_CHARS: usize = 120;

/// `None` for an event that is no such news.
pub fn task_news(event: &Event) -> Option<String> {
    let quoted = |text: &str| one_line(&visible(text), QUOTED_CHARS);
    Some(match event {
        Event::TaskTold { id, text, is_resumed, .. } => {
            format!("{id} {}: {}", if *is_resumed { "resumed" } else { "steered" }, quoted(text))
        }
        Event::TaskBlocked { id, subject } => format!("{id} blocked: {} (/allow {id})", quoted(&subject.to_string())),
        Event::Woken { by } => {
            let names = some_of(by.iter().map(ToString::to_string).collect())?;
            format!("Going on, because {names} {} ended.", if by.len() == 1 { "has" } else { "have" })
        }
        _ => return None,
    })
}
