//! This module is `doctor --full`, which sends the provider each kind of history that a session can come to have.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::DoctorReport;
use crate::model::{Model, ModelErrorKind, ModelRequest};
use crate::protocol::{ToolStatus, Usage};
use crate::session::conversation::{
    Attachment, Change, Content, Conversation, Reply, ToolResult, UserKind, UserMessage,
};
use crate::util::text::one_line;

/// The plain check's request, and those of [`trials`].
const REQUESTS: u64 = 8;
/// This is generous for one of these requests, thinking included.
const EACH_REQUEST: Usage = Usage { input: 1000, output: 1000, cache_read: 0, cache_write: 0 };

/// This is one request, which goes on from the model's call of `read`.
struct Trial {
    name: &'static str,
    about: &'static str,
    changes: Vec<Change>,
    allow_tools: bool,
}

/// Says what the requests may cost, before any is sent.
pub fn cost_notice(model: &Model) -> String {
    let tokens = (EACH_REQUEST.input + EACH_REQUEST.output) * REQUESTS;
    let cost = match model.cost(&EACH_REQUEST) {
        Some(each) => format!("about ${:.2}", each * REQUESTS as f64),
        None => "the price is unknown".into(),
    };
    format!("Sending {REQUESTS} requests, which may use {tokens} tokens: {cost}. Ctrl+C stops.")
}

/// `reply` is the model's own answer to `asked`, so its ids and signatures are sent back as a session would send them.
pub async fn check(model: &Model, asked: &Conversation, reply: Reply, report: &mut DoctorReport) {
    for Trial { name, about, changes, allow_tools } in trials(asked) {
        let mut conversation = asked.clone();
        conversation.apply(Change::Reply(reply.clone()));
        changes.into_iter().for_each(|change| conversation.apply(change));
        let request = ModelRequest { conversation: &conversation, allow_tools, cache_key: "doctor" };
        let completion = match model.ask(request, report).await {
            Ok(completion) => completion,
            Err(error) if error.kind() == ModelErrorKind::Media => {
                report.warn(name, format!("{about}: {error}"));
                continue;
            }
            Err(error) => {
                report.fail(name, format!("{about}: {error}"));
                continue;
            }
        };
        match (completion.reply.calls().next(), one_line(&completion.reply.text(), 60)) {
            _ if !completion.ending.is_usable() => {
                report.fail(name, format!("{about}: the reply was refused or broke off"));
            }
            (Some(_), _) if !allow_tools => {
                report.warn(name, format!("{about}: it called a tool, which was forbidden"))
            }
            (Some(call), _) => report.pass(name, format!("{about}: called {}", call.name)),
            (None, text) if text.is_empty() => report.fail(name, format!("{about}: the reply was empty")),
            (None, text) => report.pass(name, format!("{about}: {text:?}")),
        }
    }
}

fn trials(asked: &Conversation) -> [Trial; REQUESTS as usize - 1] {
    let notes = || ToolResult::done("Buy three pears.");
    let user = |kind, text| Change::User(UserMessage::new(kind, text));
    let trial = |name, about, changes| Trial { name, about, changes, allow_tools: true };
    let interrupted = ToolResult::new(ToolStatus::Interrupted, "Interrupted by the user.");
    let with_image = UserMessage {
        attachments: vec![red_square()],
        ..UserMessage::new(UserKind::Prompt, "What colour is this? Answer in one word.")
    };
    let summary = "The user asked what notes.txt says.".to_owned();
    [
        trial("result", "after a tool", vec![Change::Closed(notes())]),
        trial("steer", "after a steer", vec![Change::Closed(notes()), user(UserKind::Steer, "Answer in French.")]),
        trial(
            "cancel",
            "after a cancel",
            vec![
                Change::Closed(interrupted),
                user(UserKind::Note, "The user interrupted the turn."),
                user(UserKind::Prompt, "Never mind. Say only: ready."),
            ],
        ),
        trial(
            "image",
            "with images",
            vec![Change::Closed(ToolResult { media: vec![red_square()], ..notes() }), Change::User(with_image)],
        ),
        Trial {
            allow_tools: false,
            ..trial(
                "summary",
                "asked for a summary",
                vec![Change::Closed(notes()), user(UserKind::Prompt, "Summarise this conversation in one sentence.")],
            )
        },
        trial("compact", "after a compaction", vec![Change::Closed(notes()), Change::Compacted { summary, keep: 1 }]),
        // A new epoch drops the reasoning and signatures, so the call looks like another model's.
        trial("switch", "after a change of model", vec![Change::Closed(notes()), Change::Epoch(asked.epoch().clone())]),
    ]
}

fn red_square() -> Attachment {
    let mut png = Cursor::new(Vec::new());
    image::RgbImage::from_pixel(64, 64, image::Rgb([255, 0, 0]))
        .write_to(&mut png, image::ImageFormat::Png)
        .expect("a PNG can be written to memory");
    let content = Content::Image { media_type: "image/png".into(), base64: BASE64_STANDARD.encode(png.get_ref()) };
    Attachment { name: "square.png".into(), content }
}
