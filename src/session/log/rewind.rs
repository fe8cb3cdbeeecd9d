//! Copies the start of a session's log, up to one of the user's messages, into a new session.

use super::format::Codec;
use super::{OpenLog, Record, SessionError, SessionLog, SessionSelector, Sessions, unreadable};
use crate::protocol::SessionId;

impl Sessions {
    /// Gives `each` the records before the user's message with this number, counted from 1. Returns the new log, and
    /// that message as it was typed.
    pub fn fork_before(
        &self,
        id: &SessionId,
        number: usize,
        each: &mut dyn FnMut(Record),
    ) -> Result<(SessionLog, String), SessionError> {
        let source = OpenLog::open(self.locate(&SessionSelector::Id(id.0.clone()))?, false)?;
        let mut log = self.new_fork(&source);
        log.set_cache_key(source.header.as_ref().and_then(|header| header.cache_key.clone()).unwrap_or(id.0.clone()));
        // Without an earlier message there is nothing worth a file yet, and the next one gives the title.
        if number > 1 {
            log.begin().map_err(|cause| unreadable(log.path(), cause))?;
        }
        let (mut seen, mut text) = (0, None);
        source.read(&mut Codec::default(), |record, line| {
            seen += usize::from(record.user_message().is_some());
            if seen < number {
                log.copy(line);
                each(record);
            } else if text.is_none() {
                text = record.user_message().map(|message| message.as_typed().to_owned());
            }
        })?;
        let missing = || unreadable(&source.path, std::io::Error::other(format!("it has no message {number}")));
        log.append(&[]).map_err(|cause| unreadable(log.path(), cause))?;
        Ok((log, text.ok_or_else(missing)?))
    }
}
