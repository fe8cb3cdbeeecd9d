//! This module holds the hooks that an agent or a skill declares in its front matter, and knows when they count.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;

use serde_json::Value;

use crate::agent::plugin::{HookContext, HookEvent};
use crate::extensions::sources::SourcePath;
use crate::protocol::ToolStatus;
use crate::util::disk::{self, blocking};
use crate::util::json::JsonObject;
use crate::util::sync::lock;

const MAX_SCRIPT_BYTES: u64 = 4 * 1024 * 1024;
const MAX_FOLDER_ENTRIES: usize = 2000;
const MAX_LOG_BYTES: u64 = 256 * 1024 * 1024;

/// The scope says when a hook counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum HookScope {
    Always,
    /// It counts in the tasks that this agent does.
    Agent(String),
    /// It counts from the skill's first use to the end of the conversation.
    Skill {
        name: String,
        file: std::path::PathBuf,
    },
}

/// This is the `hooks` key of one file's front matter.
pub struct DeclaredHooks {
    pub scope: HookScope,
    pub file: SourcePath,
    pub hooks: Value,
}

impl DeclaredHooks {
    /// Returns a hash of the files in a skill's folder that its hooks name, since those are what runs. Blocks.
    pub fn hash_of_scripts(&self) -> blake3::Hash {
        let (mut hash, commands) = (blake3::Hasher::new(), self.hooks.to_string());
        let Some(folder) = self.scope.folder() else { return hash.finalize() };
        let mut walk = ignore::WalkBuilder::new(folder);
        let entries = walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).build();
        for entry in entries.take(MAX_FOLDER_ENTRIES).flatten() {
            if commands.contains(&*entry.file_name().to_string_lossy()) {
                hash.update(&disk::read_limited(entry.path(), MAX_SCRIPT_BYTES).unwrap_or_default());
            }
        }
        hash.finalize()
    }
}

impl HookScope {
    /// Returns a skill's folder.
    pub fn folder(&self) -> Option<&Path> {
        if let Self::Skill { file, .. } = self { file.parent() } else { None }
    }

    /// Whether a message invokes the skill.
    fn is_invoked_by(&self, text: &str) -> bool {
        matches!(self, Self::Skill { name, .. } if text.contains(&format!("Follow the skill {name}. ")))
    }

    /// Whether a call reads the skill's file. The model may give any path to it, so only the end is compared.
    fn is_read_by(&self, tool: &str, arguments: &str) -> bool {
        let arguments: JsonObject = serde_json::from_str(arguments).unwrap_or_default();
        let mut texts = arguments.values().filter_map(Value::as_str).filter(|_| matches!(tool, "read" | "bash"));
        self.end_of_path().is_some_and(|end| texts.any(|text| text.contains(&end)))
    }

    /// Whether a session's log shows a use of the skill. There, a path that ends a call's argument ends in `\"`.
    fn is_used_in(&self, log: &str) -> bool {
        self.is_invoked_by(log) || self.end_of_path().is_some_and(|end| log.contains(&format!("{end}\\\"")))
    }

    fn end_of_path(&self) -> Option<String> {
        let Self::Skill { file, .. } = self else { return None };
        Some(format!("/{}/{}", file.parent()?.file_name()?.display(), file.file_name()?.display()))
    }
}

/// These are the skills that each conversation has used.
#[derive(Default)]
pub struct UsedSkills(Mutex<HashSet<(String, HookScope)>>);

impl UsedSkills {
    /// Records which of the skills an event uses.
    pub async fn observe(&self, skills: &[HookScope], event: &HookEvent<'_>, context: &HookContext<'_>) {
        let mut log = String::new();
        if !skills.is_empty() && matches!(event, HookEvent::SessionStart { source: "resume" }) {
            let path = context.log.to_owned();
            log = blocking(move || disk::read_text(&path, MAX_LOG_BYTES)).await.unwrap_or_default();
        }
        let used = skills.iter().filter(|skill| match event {
            HookEvent::Prompt(text) => skill.is_invoked_by(text),
            HookEvent::AfterTool(call, result) => {
                result.status == ToolStatus::Done && skill.is_read_by(&call.name, &call.arguments)
            }
            _ => skill.is_used_in(&log),
        });
        let used = used.map(|skill| (context.session.to_string(), skill.clone()));
        lock(&self.0).extend(used);
    }

    pub fn counts(&self, scope: &HookScope, context: &HookContext) -> bool {
        match scope {
            HookScope::Always => true,
            HookScope::Agent(name) => context.agent == Some(name.as_str()),
            HookScope::Skill { .. } => {
                let used = lock(&self.0);
                used.contains(&(context.session.to_string(), scope.clone()))
            }
        }
    }
}
