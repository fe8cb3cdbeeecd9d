//! `--transcript`: a copy of the conversation in a file, whichever front end shows it.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Renderer;
use crate::disk::blocking;
use crate::protocol::{Event, FrontPort};

/// The most events written at once.
const BATCH: usize = 64;

/// Passes every event on, once it is in `file`. The task ends with the events, so it outlives a hang-up.
pub fn tap(port: FrontPort, file: File) -> (FrontPort, JoinHandle<()>) {
    let (sender, events) = mpsc::channel(BATCH);
    let task = tokio::spawn(copy(port.events, sender, file));
    (FrontPort { commands: port.commands, events }, task)
}

async fn copy(mut events: mpsc::Receiver<Event>, onward: mpsc::Sender<Event>, file: File) {
    let mut renderer = Renderer::plain(false);
    let mut file = Some(Arc::new(file));
    let mut batch = Vec::new();
    while events.recv_many(&mut batch, BATCH).await > 0 {
        if let Some(open) = &file
            && let Err(error) = append(open, batch.iter().map(|event| renderer.render(event)).collect()).await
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
