//! Picks out the user's standing instructions, which a compaction keeps word for word.

use super::{Entry, Remark};

/// A sentence with one of these is taken for an instruction that outlasts its turn. They are English, so the model that
/// writes the summary is asked to quote such instructions too.
const CUES: [&str; 16] = [
    "always",
    "never",
    "don't",
    "dont",
    "do not",
    "must",
    "avoid",
    "prefer",
    "remember",
    "from now on",
    "going forward",
    "every time",
    "whenever",
    "only use",
    "use only",
    "rule",
];
/// A longer message is mostly pasted or piped text, which is not the user's own. Only its first line is looked at.
const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_SENTENCE_BYTES: usize = 400;
const MAX_KEPT_BYTES: usize = 3000;

/// The sentences in which the user has said how to work, oldest first.
#[derive(Clone, Debug, Default)]
pub(super) struct StandingInstructions(Vec<String>);

impl StandingInstructions {
    pub fn collect_from(&mut self, entry: &Entry) {
        if let Some(message) = entry.user_message() {
            self.add(message.as_typed());
        } else if let Entry::Exchange(exchange) = entry {
            for remark in exchange.results.iter().flat_map(|result| &result.remarks) {
                if let Remark::UserRefusal(reason) = remark {
                    self.add(reason);
                }
            }
        }
    }

    /// The instructions as a list, without those that `quoted` holds already.
    pub fn list_beside(&self, quoted: &str) -> String {
        self.0.iter().filter(|sentence| !quoted.contains(*sentence)).map(|sentence| format!("\n- {sentence}")).collect()
    }

    fn add(&mut self, text: &str) {
        let lines = text.lines().take(if text.len() > MAX_MESSAGE_BYTES { 1 } else { usize::MAX });
        for sentence in lines.flat_map(|line| line.split_inclusive(". ")).map(str::trim) {
            if sentence.len() <= MAX_SENTENCE_BYTES && has_cue(sentence) {
                self.0.retain(|known| known != sentence);
                self.0.push(sentence.into());
            }
        }
        while self.0.iter().map(String::len).sum::<usize>() > MAX_KEPT_BYTES {
            self.0.remove(0);
        }
    }
}

fn has_cue(sentence: &str) -> bool {
    let words = sentence.to_lowercase().replace('’', "'").replace(|c: char| !c.is_alphanumeric() && c != '\'', " ");
    let words = format!(" {words} ");
    !sentence.ends_with('?') && CUES.iter().any(|cue| words.contains(&format!(" {cue} ")))
}
