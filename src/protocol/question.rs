//! Questions for the user, and their answers. A front end chooses the words and the keys.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CallNumber, SurveyInput, SurveyQuestion, TaskId, Waiting};
use crate::util::text::{count, one_line, some_of};

/// Identifies one asking of a question. A question that is asked again gets a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuestionId(pub u64);

/// A question that waits for the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: QuestionId,
    pub body: QuestionBody,
    /// Set when the user's last line led to this question, so whatever they type next is meant for it.
    pub expected: bool,
    pub timeout: Option<Duration>,
}

/// What a question asks. Each kind takes the [`Answer`] of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum QuestionBody {
    Approval {
        call: CallRef,
        request: ApprovalRequest,
    },
    Survey {
        call: CallNumber,
        question: SurveyQuestion,
    },
    Confirm(Confirmation),
    Pick(PickList),
    /// The answer of a planning turn. Unless it has been edited, the user has just read it.
    Plan {
        text: String,
        is_edited: bool,
    },
    /// One more prompt for `/batch`, which has this many so far.
    BatchLine {
        so_far: usize,
    },
}

/// The call that an approval is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallRef {
    Foreground(CallNumber),
    /// A call of this task, which was blocked earlier.
    Task(TaskId),
}

/// The user's answer to a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Approval(Decision),
    Survey(SurveyInput),
    Confirm(bool),
    /// A script did not answer the question about its own `/undo`. That is consent for files, but not for git's state.
    Assumed,
    Plan(PlanDecision),
    /// `None` picks nothing.
    Pick(Option<Picked>),
    /// `None` ends the list, and starts its tasks.
    BatchLine(Option<String>),
}

/// Something that a tool call may do only if the user agrees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub subject: ApprovalSubject,
    /// Why it needs approval. It is empty where the mode is the only reason.
    pub reason: String,
    /// What [`Decision::Always`] would allow. `None` where that is not on offer.
    pub always: Option<AlwaysScope>,
}

/// The action that an approval is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ApprovalSubject {
    Read {
        path: String,
    },
    Write {
        path: String,
        diff: Option<String>,
    },
    Run {
        command: String,
    },
    Mcp {
        tool: String,
    },
    /// A connection to `host`, which has its port unless that is 80 or 443. A plain yes holds for the conversation.
    Net {
        host: String,
    },
    /// A command made a protected path, which was then moved to `quarantine`. Approval moves it back.
    Restore {
        path: String,
        quarantine: String,
    },
}

/// How far an approval reaches when the user answers "always".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AlwaysScope {
    /// These rules are saved for the project.
    Project(Vec<String>),
    /// This very action is allowed until the conversation ends.
    Conversation,
}

/// The user's answer to an approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decision {
    Once,
    Always,
    /// Run this command instead.
    Edited(String),
    /// The reason is for the model, and may be empty.
    No {
        reason: String,
    },
}

/// The user's answer to a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlanDecision {
    GoAhead,
    /// Carry it out as a task, in a copy of the workspace.
    Isolated,
    /// The plan as the user has rewritten it, to be asked about again.
    Edited(String),
    /// Plan again, with this in mind.
    Feedback(String),
    Drop,
}

/// The action in a few words, such as `run make`.
impl fmt::Display for ApprovalSubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { path } => write!(f, "read {path}"),
            Self::Write { path, .. } => write!(f, "write {path}"),
            Self::Run { command } => write!(f, "run {command}"),
            Self::Mcp { tool } => write!(f, "call {tool}"),
            Self::Net { host } => write!(f, "connect to {host}"),
            Self::Restore { path, .. } => write!(f, "put back {path}"),
        }
    }
}

/// A step that is taken only after a yes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Confirmation {
    Leave {
        to: LeaveTarget,
        cancels: RunningWork,
    },
    /// An undo or a redo, with the list of what it would do.
    Undo {
        plan: String,
    },
    /// Going back to before `message`. `files` lists what that does to them, if anything.
    Rewind {
        message: String,
        chat: bool,
        files: Option<String>,
        cancels: Option<RunningWork>,
    },
    /// Merging an isolated task's change, although these files conflict or are protected.
    Keep {
        task: super::TaskId,
        conflicts: Vec<String>,
        protected: Vec<String>,
    },
    /// Discarding an isolated task's change.
    Drop {
        task: super::TaskId,
    },
    /// A question of start-up, such as whether to trust the folder.
    Setup {
        text: String,
    },
}

impl Confirmation {
    /// Whether a script must answer with a line that says `y`. Only the kinds named here take the script's own command
    /// as consent, as they did in 0.2.0.
    pub fn needs_explicit_yes(&self) -> bool {
        !matches!(self, Self::Leave { .. } | Self::Undo { .. } | Self::Setup { .. })
    }
}

/// Where the user goes on leaving a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeaveTarget {
    NewConversation,
    OtherConversation,
    Exit,
}

/// All the work that a conversation has under way. It displays as a list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunningWork {
    pub turn: bool,
    /// A `!COMMAND` or `/compact`.
    pub command: bool,
    pub waiting: Waiting,
    /// Each with its description.
    pub tasks: Vec<(TaskId, String)>,
}

impl fmt::Display for RunningWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages = |number, noun| (number > 0).then(|| count(number, noun));
        let parts = [
            self.turn.then(|| "the running turn".into()),
            self.command.then(|| "the running command".into()),
            messages(self.waiting.steered, "steered message"),
            messages(self.waiting.queued, "queued message"),
            some_of(self.tasks.iter().map(|(id, about)| format!("{id} ({})", one_line(about, 30))).collect()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// A list from which the user picks one item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PickList {
    /// Empty where the user's command already says what the list is for.
    pub title: String,
    pub labels: Vec<String>,
    /// The index of the item that is in use now.
    pub current: Option<usize>,
    /// Whether the user may name something that is not on the list.
    pub takes_names: bool,
}

/// The item that the user picked from a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Picked {
    Index(usize),
    Name(String),
}

impl Answer {
    /// The words of the user's own that it holds, if any.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Approval(Decision::Edited(text) | Decision::No { reason: text })
            | Self::Survey(SurveyInput::Text(text))
            | Self::Pick(Some(Picked::Name(text)))
            | Self::Plan(PlanDecision::Feedback(text) | PlanDecision::Edited(text))
            | Self::BatchLine(Some(text)) => Some(text.as_str()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }
}

impl QuestionBody {
    /// The diff that the user should see before answering.
    pub fn diff(&self) -> Option<&str> {
        match self {
            Self::Approval {
                request: ApprovalRequest { subject: ApprovalSubject::Write { diff, .. }, .. }, ..
            } => diff.as_deref(),
            _ => None,
        }
    }

    /// Leaves out the diff, for showing a question a second time.
    pub fn drop_diff(&mut self) {
        if let Self::Approval {
            request: ApprovalRequest { subject: ApprovalSubject::Write { diff, .. }, .. }, ..
        } = self
        {
            *diff = None;
        }
    }
}

impl ApprovalRequest {
    /// The command, if this is about one. Only a command can be edited.
    pub fn command(&self) -> Option<&str> {
        match &self.subject {
            ApprovalSubject::Run { command } => Some(command),
            _ => None,
        }
    }

    /// Whether the decision is one of those on offer.
    pub fn offers(&self, decision: &Decision) -> bool {
        match decision {
            Decision::Always => self.always.is_some(),
            Decision::Edited(_) => self.command().is_some(),
            Decision::Once | Decision::No { .. } => true,
        }
    }
}
