//! Tells the harmless changes to a repository's config file from those that could make git run a program.

use std::path::Path;

use crate::util::disk::resolve;

/// The keys that everyday commands write, by section. None of them names a program. `*` is any key.
const HARMLESS_KEYS: [(&str, &str); 23] = [
    ("advice", "*"),
    (
        "branch",
        "autosetupmerge autosetuprebase description gh-merge-base merge pushremote rebase remote sort vscode-merge-base",
    ),
    ("color", "*"),
    ("commit", "gpgsign verbose"),
    (
        "core",
        "autocrlf bare eol filemode ignorecase logallrefupdates longpaths precomposeunicode quotepath repositoryformatversion \
         safecrlf sparsecheckout sparsecheckoutcone symlinks worktree",
    ),
    ("diff", "algorithm renames"),
    ("extensions", "objectformat refstorage relativeworktrees worktreeconfig"),
    ("fetch", "prune"),
    ("gc", "auto"),
    ("index", "sparse"),
    ("init", "defaultbranch"),
    ("lfs", "access repositoryformatversion"),
    ("maintenance", "auto"),
    ("merge", "conflictstyle ff"),
    ("pull", "ff rebase"),
    ("push", "autosetupremote default"),
    ("rebase", "autosquash autostash updaterefs"),
    ("remote", "fetch gh-resolved partialclonefilter promisor prune pushdefault tagopt url"),
    ("rerere", "enabled"),
    ("status", "*"),
    ("submodule", "active branch url"),
    ("tag", "gpgsign"),
    ("user", "email name"),
];

/// One line of a config file, with the heading that it is under.
#[derive(Clone, Debug, PartialEq, Eq)]
struct ConfigLine {
    heading: String,
    /// As written, with any continued lines.
    text: String,
    form: LineForm,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum LineForm {
    /// A heading, a comment or a blank line.
    Inert,
    /// `key` is in lower case.
    Setting { key: String, value: String },
    /// Git itself never writes such a line, and might read it differently than we do.
    Unusual,
}

/// The part of a change to a config file that needs the user's consent.
#[derive(Debug)]
pub struct WithheldSettings {
    added: Vec<ConfigLine>,
    removed: Vec<ConfigLine>,
}

impl ConfigLine {
    fn section(&self) -> String {
        self.heading.trim_matches(['[', ']']).split(' ').next().unwrap_or_default().to_lowercase()
    }

    fn is_same(&self, other: &Self) -> bool {
        self.heading == other.heading
            && self.form == other.form
            && (self.form != LineForm::Unusual || self.text == other.text)
    }

    fn value_of(&self, section: &str, wanted: &str) -> Option<&str> {
        match &self.form {
            LineForm::Setting { key, value } if key == wanted && self.section() == section => Some(value),
            _ => None,
        }
    }

    fn is_harmless(&self, folder: &Path, workspace: &Path) -> bool {
        let LineForm::Setting { key, value } = &self.form else { return self.form == LineForm::Inert };
        let section = self.section();
        let keys = HARMLESS_KEYS.iter().find(|(name, _)| *name == section).map_or("", |(_, keys)| keys);
        let is_plain = !value.contains(['"', '\\', '#', ';']);
        keys.split(' ').any(|listed| listed == key || listed == "*")
            && match key.as_str() {
                // A checkout writes wherever this points.
                "worktree" => is_plain && resolve(&folder.join(value)).starts_with(workspace),
                // `NAME::ADDRESS` runs a helper program.
                "url" | "remote" | "pushremote" | "pushdefault" => !value.replace('"', "").contains("::"),
                _ => true,
            }
    }
}

impl WithheldSettings {
    /// Compares two versions of a config file in `folder`. Returns `None` if they can't be compared line by line.
    pub fn between(old: &str, new: &str, folder: &Path, workspace: &Path) -> Option<Self> {
        let (old, new) = (parse(old), parse(new));
        let only_in = |these: &[ConfigLine], others: &[ConfigLine]| -> Vec<ConfigLine> {
            these.iter().filter(|line| !others.iter().any(|other| other.is_same(line))).cloned().collect()
        };
        let (mut added, mut removed) = (only_in(&new, &old), only_in(&old, &new));
        let has_core = |lines: &[ConfigLine]| lines.iter().any(|line| line.section() == "core");
        if added.iter().chain(&removed).any(|line| line.form == LineForm::Unusual) || has_core(&old) && !has_core(&new)
        {
            return None;
        }
        // Another address for a remote that exists would send the user's next push elsewhere.
        let has_url = |lines: &[ConfigLine], line: &ConfigLine| {
            line.value_of("remote", "url").is_some()
                && lines.iter().any(|other| other.heading == line.heading && other.value_of("remote", "url").is_some())
        };
        added.retain(|line| !line.is_harmless(folder, workspace) || has_url(&old, line));
        // A setting that goes with its branch or remote is not missed.
        let is_still_there =
            |line: &ConfigLine| !line.heading.contains('"') || new.iter().any(|other| other.heading == line.heading);
        removed.retain(|line| !line.is_harmless(folder, workspace) && is_still_there(line) || has_url(&added, line));
        Some(Self { added, removed })
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// Returns `config` without this change.
    pub fn take_out(&self, config: &str) -> String {
        replace(config, &self.added, &self.removed)
    }

    /// Returns `config` with this change.
    pub fn put_in(&self, config: &str) -> String {
        replace(config, &self.removed, &self.added)
    }

    /// Each setting, as `git config` would name it.
    pub fn describe(&self) -> Vec<String> {
        let name = |line: &ConfigLine| {
            let heading = line.heading.trim_matches(['[', ']']).replacen(" \"", ".", 1);
            format!("{}.{}", heading.trim_end_matches('"'), line.text.trim())
        };
        self.added.iter().map(name).chain(self.removed.iter().map(|line| format!("without {}", name(line)))).collect()
    }
}

/// The values of one key, as far as they are written without escapes.
pub fn values(config: &str, section: &str, key: &str) -> Vec<String> {
    parse(config)
        .iter()
        .filter_map(|line| line.value_of(section, key))
        .map(|value| value.trim_matches('"').into())
        .collect()
}

fn replace(config: &str, out: &[ConfigLine], appended: &[ConfigLine]) -> String {
    let kept = parse(config).into_iter().filter(|line| !out.iter().any(|other| other.is_same(line)));
    let appended = appended.iter().map(|line| format!("{}\n{}\n", line.heading, line.text));
    kept.map(|line| line.text + "\n").chain(appended).collect()
}

fn parse(config: &str) -> Vec<ConfigLine> {
    let (mut lines, mut heading, mut rows) = (Vec::new(), String::new(), config.lines());
    while let Some(row) = rows.next() {
        let mut text = row.to_owned();
        while text.ends_with('\\')
            && let Some(next) = rows.next()
        {
            text = format!("{text}\n{next}");
        }
        let trimmed = text.trim_matches([' ', '\t']);
        if trimmed.starts_with('[') {
            heading = trimmed.to_owned();
        }
        lines.push(ConfigLine { heading: heading.clone(), form: form_of(trimmed, &heading), text });
    }
    lines
}

fn form_of(line: &str, heading: &str) -> LineForm {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|char| char.is_ascii_alphanumeric() || char == '-');
    let inside = heading.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let is_usual_heading = inside.is_some_and(|inside| match inside.split_once(" \"") {
        Some((section, name)) => {
            is_name(section) && name.strip_suffix('"').is_some_and(|name| !name.contains(['"', '\\']))
        }
        None => is_name(inside),
    });
    let (key, value) = line.split_once('=').unwrap_or((line, "true"));
    match line.chars().next() {
        _ if line.contains(['\n', '\r', '\0']) || line.ends_with('\\') => LineForm::Unusual,
        None | Some('#' | ';') => LineForm::Inert,
        _ if !is_usual_heading => LineForm::Unusual,
        Some('[') => LineForm::Inert,
        _ if is_name(key.trim_end()) => {
            LineForm::Setting { key: key.trim_end().to_lowercase(), value: value.trim().into() }
        }
        _ => LineForm::Unusual,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "[core]\n\tbare = false\n\tpager = less\n[remote \"origin\"]\n\turl = ../a\n";

    fn withheld(new: &str) -> Option<WithheldSettings> {
        WithheldSettings::between(OLD, new, Path::new("/project/.git"), Path::new("/project"))
    }

    #[test]
    fn only_what_could_run_a_program_is_withheld() {
        let tracking = "[branch \"topic\"]\n\tremote = origin\n\tmerge = refs/heads/topic\n";
        assert!(withheld(&format!("{OLD}{tracking}")).unwrap().is_empty());
        for risky in [
            "[core]\nFSMonitor=x",
            "[core]\nworktree = ../..",
            "[alias]\nst = !x",
            "[include]\npath = x",
            "[remote \"b\"]\nurl = ext:\"\":x",
            "[remote \"origin\"]\nurl = ../b",
            "[submodule \"a\"]\nupdate = !x",
        ] {
            let new = format!("{OLD}{tracking}{risky}\n");
            let found = withheld(&new).unwrap();
            assert_eq!(found.describe().len(), 1, "{risky}");
            let cleaned = found.take_out(&new);
            assert!(cleaned.contains(tracking) && withheld(&cleaned).unwrap().is_empty(), "{risky}");
            assert_eq!(withheld(&found.put_in(&cleaned)).unwrap().describe(), found.describe());
        }
    }

    #[test]
    fn a_replaced_value_comes_back() {
        let new = OLD.replace("less", "x");
        assert_eq!(values(&withheld(&new).unwrap().take_out(&new), "core", "pager"), ["less"]);
    }

    #[test]
    fn what_git_would_not_write_is_not_compared() {
        for odd in ["[core] fsmonitor = x", "# \\\nfsmonitor = x", "[core.a]\nb = c", "[user]\nname = a\\\n[core]"] {
            assert!(withheld(&format!("{OLD}{odd}\n")).is_none(), "{odd}");
        }
    }
}
