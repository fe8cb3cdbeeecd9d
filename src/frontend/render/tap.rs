//! `--transcript`: a copy of the conversation in a file, whichever front end shows it.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;

use super::Renderer;
use crate::protocol::{Command, Event, FrontPort};
use crate::util::disk::blocking;

/// The most events written at once.
const BATCH: usize = 64;

/// A line that the user typed. No event carries it, so the transcript has to be given it separately.
struct Typed {
    prompt: String,
    line: String,
}

/// Passes every event on, once it is in `file`. The task ends with the events, so it outlives a hang-up.
pub fn tap(port: FrontPort, file: File) -> (FrontPort, JoinHandle<()>) {
    let (onward, events) = mpsc::channel(BATCH);
    let (commands, given) = mpsc::unbounded_channel();
    let (lines, typed) = mpsc::unbounded_channel();
    tokio::spawn(sift(given, port.commands, lines));
    let task = tokio::task::spawn_local(copy(port.events, typed, onward, file));
    (FrontPort { commands, events }, task)
}

/// A task of its own, so that a slow file never holds up a cancel.
async fn sift(
    mut commands: UnboundedReceiver<Command>,
    engine: UnboundedSender<Command>,
    lines: UnboundedSender<Typed>,
) {
    while let Some(command) = commands.recv().await {
        match command {
            Command::Typed { prompt, line } => _ = lines.send(Typed { prompt, line }),
            command => _ = engine.send(command),
        }
    }
}

async fn copy(mut events: Receiver<Event>, mut typed: UnboundedReceiver<Typed>, onward: Sender<Event>, file: File) {
    let mut renderer = Renderer::plain(false);
    let mut file = Some(Arc::new(file));
    let mut batch = Vec::new();
    loop {
        let text = tokio::select! {
            // A line goes before the events that it leads to.
            biased;
            Some(Typed { prompt, line }) = typed.recv() => renderer.typed(&prompt, &line),
            received = events.recv_many(&mut batch, BATCH) => match received {
                0 => return,
                _ => batch.iter().map(|event| renderer.render(event)).collect(),
            },
        };
        if let Some(open) = &file
            && let Err(error) = append(open, text).await
        {
            batch.insert(0, Event::warning(format!("the transcript ends here, as it can't be written: {error}")));
            file = None;
        }
        for event in batch.drain(..) {
            let is_last = matches!(event, Event::Exit(_));
            let _ = onward.send(event).await;
            if is_last {
                return;
            }
        }
    }
}

async fn append(file: &Arc<File>, text: String) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let file = Arc::clone(file);
    blocking(move || (&*file).write_all(text.as_bytes())).await
}
