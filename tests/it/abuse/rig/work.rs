//! Work to be cut short. A prompt is a job's name, and the model does what that name says, in the job's own folder.

use std::fmt;

use serde_json::json;

use crate::support::model::*;

/// A job that loops has this many rounds, and then waits for good.
const ROUNDS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// No first byte.
    Silence,
    Stream,
    HalfCall,
    /// A wait before a retry.
    Backoff,
    /// Processes that ignore TERM, leave the session, fork twice and stop themselves.
    Family,
    /// A shell loop that appends to a file.
    Writer,
    /// Round after round of short commands.
    Commands,
    /// Round after round of `write`, `edit`, `read` and `grep`.
    Files,
    /// One command and an answer. It is the only work that ends by itself.
    Brief,
}

impl Work {
    pub const ALL: [Self; 9] = {
        use Work::*;
        [Silence, Stream, HalfCall, Backoff, Family, Writer, Commands, Files, Brief]
    };

    /// Whether it makes a file as it gets under way.
    pub fn writes(self) -> bool {
        self >= Self::Family
    }

    /// Whether its first reply stays open until steerline hangs up.
    pub fn holds_a_reply(self) -> bool {
        self <= Self::HalfCall
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub number: usize,
    pub work: Work,
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job-{}-{:?}", self.number, self.work)
    }
}

impl Job {
    /// The job that a request's last prompt names.
    pub fn of(request: &Request) -> Option<Self> {
        let (number, name) = request.prompts().last()?.strip_prefix("job-")?.split_once('-')?;
        let work = Work::ALL.into_iter().find(|work| format!("{work:?}") == name)?;
        Some(Self { number: number.parse().ok()?, work })
    }

    /// In all that the model says for this job, and in nothing else.
    pub fn word(self) -> String {
        format!("w{}w", self.number)
    }

    pub fn step(self, request: &Request) -> Step {
        let is_prompt = |item: &Item| matches!(item, Item::User(text) if *text == self.to_string());
        let since_prompt = request.items.iter().rev().take_while(|item| !is_prompt(item));
        let round = since_prompt.filter(|item| matches!(item, Item::Said(_))).count();
        let (word, path) = (self.word(), format!("{self}/{round}.txt"));
        let opening = says(format!("{word} round {round}.\n"));
        let command = |script: &str| opening.clone().runs(format!("mkdir -p {self}; cd {self}; {script}"));
        match self.work {
            _ if round >= ROUNDS => hangs(),
            Work::Silence => hangs(),
            Work::Stream => thinks("Hm.").endlessly(format!("{word} ")),
            Work::HalfCall => opening.calls_raw("write", &format!("{{\"path\": \"{path}\", \"content\": \"ha")).hangs(),
            Work::Backoff => fails(429, "slow down").header("retry-after", "300"),
            Work::Family => command(
                "(trap '' TERM HUP; exec sleep 101) & setsid sleep 102 & (setsid sh -c 'sleep 103 &' &); \
                 sh -c 'kill -STOP $$' & : > begun; sleep 104",
            ),
            Work::Writer => command(
                "write() { for n in $(seq 20000); do echo $n >> $1; sleep 0.001; done; }; (write orphan &); write own",
            ),
            Work::Commands => command(&format!("echo {round} | tee {round}.txt")).runs(format!("echo {word} {round}")),
            Work::Files => opening
                .calls("write", json!({ "path": path, "content": "old\nend\n" }))
                .calls("edit", json!({ "path": path, "old_string": "old", "new_string": "new" }))
                .calls("read", json!({ "path": path }))
                .calls("grep", json!({ "pattern": "new", "path": path })),
            Work::Brief if round == 0 => command(": > begun"),
            Work::Brief => opening,
        }
    }
}

/// Does the job that the prompt names, and says `Done.` to any other.
pub fn step_for(request: &Request) -> Step {
    Job::of(request).map_or_else(|| says("Done."), |job| job.step(request))
}
