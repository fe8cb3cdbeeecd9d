//! Notices a model that keeps making the same calls with the same results, in a cycle of one round or of several.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::{Run, Step};
use crate::protocol::Outcome;
use crate::session::conversation::{ToolCall, ToolResult};

const LONGEST_CYCLE: usize = 8;
const REPEATS_TO_WARN: usize = 3;
const REPEATS_TO_STOP: usize = 6;
/// Polling gives the same result until something outside changes, so it is stopped only after this many repeats.
const POLLS_TO_STOP: usize = 200;
/// A round polls if a call has one of these words in its arguments, and the round really took some time.
const WAITING_WORDS: [&str; 3] = ["sleep", "wait", "watch"];
const SHORTEST_POLL: Duration = Duration::from_millis(200);

/// Remembers the latest rounds of calls, and how long they have been repeating.
#[derive(Default)]
pub(super) struct LoopGuard {
    /// The newest round is first.
    recent: Vec<RoundOfCalls>,
    /// For each length of cycle, how many rounds in a row were equal to the round that many before.
    matches: [usize; LONGEST_CYCLE],
}

struct RoundOfCalls {
    fingerprint: u64,
    is_poll: bool,
}

/// A sequence of rounds that the model has just been through several times in a row.
struct Cycle {
    rounds: usize,
    repeats: usize,
    is_polling: bool,
}

impl LoopGuard {
    /// Adds a round, and returns the cycle that has repeated most often up to it.
    fn add(&mut self, round: RoundOfCalls) -> Option<Cycle> {
        for (earlier, matches) in self.recent.iter().zip(&mut self.matches) {
            *matches = if earlier.fingerprint == round.fingerprint { *matches + 1 } else { 0 };
        }
        self.recent.insert(0, round);
        self.recent.truncate(LONGEST_CYCLE);
        let cycles = (1..=self.recent.len()).rev().map(|rounds| Cycle {
            rounds,
            repeats: self.matches[rounds - 1] / rounds + 1,
            is_polling: self.recent[..rounds].iter().any(|round| round.is_poll),
        });
        // A cycle counts only at its last round, so that the model is warned once for each repeat.
        cycles
            .max_by_key(|cycle| cycle.repeats)
            .filter(|cycle| self.matches[cycle.rounds - 1].is_multiple_of(cycle.rounds))
    }
}

impl Run {
    pub(super) fn notice_repeats<'a>(
        &mut self,
        batch: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
        took: Duration,
    ) -> Step {
        let (mut hasher, mut waits) = (DefaultHasher::new(), false);
        for (call, result) in batch {
            (&call.name, &call.arguments, &result.text).hash(&mut hasher);
            // In JSON text, the `n` of an escaped line break would join the next word.
            let arguments = call.arguments.replace("\\n", " ");
            waits |= arguments.split(|c: char| !c.is_alphabetic()).any(|word| WAITING_WORDS.contains(&word));
        }
        let round = RoundOfCalls { fingerprint: hasher.finish(), is_poll: waits && took >= SHORTEST_POLL };
        let Some(Cycle { rounds, repeats, is_polling }) = self.loop_guard.add(round) else { return Ok(()) };
        let calls = if rounds == 1 { "call".to_owned() } else { format!("{rounds} calls") };
        if repeats >= if is_polling { POLLS_TO_STOP } else { REPEATS_TO_STOP } {
            return Err(Outcome::Limited(format!(
                "Stopped: the model repeated the same {calls} {repeats} times, with the same result."
            )));
        }
        if repeats >= REPEATS_TO_WARN && !is_polling {
            self.link().note(format!(
                "You have made the same {calls} {repeats} times in a row, with the same result. Repeating that will not \
                 help: do something else, or tell the user what is in the way."
            ));
        }
        Ok(())
    }
}
