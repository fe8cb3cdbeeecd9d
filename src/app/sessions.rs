//! `steerline sessions` and `steerline export`. Both block, and return the exit code.

use std::io::{self, BufWriter, ErrorKind, Write};

use crate::frontend::render::safe;
use crate::protocol::exit;
use crate::session::log::{MarkdownExport, SessionError, SessionSelector, Sessions};

pub fn list(sessions: &Sessions) -> u8 {
    let summaries = sessions.list();
    if summaries.is_empty() {
        eprintln!("No sessions in this folder yet.");
    }
    let lines: String = summaries.iter().map(|summary| safe(&summary.to_string()) + "\n").collect();
    exit_code(io::stdout().write_all(lines.as_bytes()))
}

pub fn export(sessions: &Sessions, id: Option<String>) -> u8 {
    match write_markdown(sessions, &id.map_or(SessionSelector::Latest, SessionSelector::Id)) {
        Ok(written) => exit_code(written),
        Err(error) => {
            eprintln!("error: {}", safe(&error.to_string()));
            exit::USAGE
        }
    }
}

fn write_markdown(sessions: &Sessions, selector: &SessionSelector) -> Result<io::Result<()>, SessionError> {
    let session = sessions.find(selector)?;
    let (mut out, mut written) = (BufWriter::new(io::stdout().lock()), Ok(()));
    // The title waits for the first text, so that a refused log prints nothing.
    let mut title = Some(format!("# Session {}\n", session.id));
    let mut write = |text: String| {
        if written.is_ok() {
            written = out.write_all(safe(&(title.take().unwrap_or_default() + &text)).as_bytes());
        }
    };
    let mut markdown = MarkdownExport::new(crate::tools::describe);
    let damage = sessions.read(&session, &mut |record| write(markdown.render(&record)))?;
    write(markdown.finish());
    if let Some(damage) = damage {
        eprintln!("warning: {}", safe(&damage));
    }
    Ok(written.and_then(|()| out.flush()))
}

/// For a subcommand that only prints. A reader that leaves early, as `head` does, is no failure.
pub fn exit_code(written: io::Result<()>) -> u8 {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            eprintln!("error: can't write to stdout: {error}");
            exit::FAILED
        }
        _ => exit::DONE,
    }
}
