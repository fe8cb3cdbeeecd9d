//! Plays random sequences of turns, tasks, the user's edits, moves, git commands, undos, redos, rewinds and kills.
//!
//! Every line that is ever written is unique, and the model notes which run put it in a file. That gives two checks:
//! an undo loses no line that its run did not put there, and a redo after it restores everything exactly.
//! `UNDO_SEQUENCES` sets how many sequences are played, and `UNDO_SEED` the seed of the first.

use std::collections::BTreeSet;

use super::UndoDirection::{Redo, Undo as Back};
use super::*;

const FILES: [&str; 5] = ["a", "b", "deep/c", "deep/d", ".env"];
const GIT_COMMANDS: [&str; 8] = [
    "git add -A; git commit -qm more",
    "git reset -q --hard HEAD~1",
    "git checkout -qB side",
    "git checkout -q main",
    "git branch -D side",
    "git stash -q",
    "git stash drop -q",
    "git tag -f mark",
];
const ACTIONS: usize = 25;
/// These seeds are always played. In 741, a redo forgot that a named path might be the user's work. In 1385, an edited
/// file was moved over another. In 6556, a moved file came back merged. In the last two, one run moved a file away and
/// another moved it back.
const EARLIER_FINDS: [u64; 5] = [741, 1385, 6556, 8647, 9194];

type Lines = BTreeSet<String>;

/// One sequence, with the model of who wrote what.
struct Simulation {
    project: UndoFixture,
    random: fastrand::Rng,
    has_git: bool,
    is_large: bool,
    session: String,
    messages: usize,
    runs: Vec<ModelRun>,
    /// The lines that a run took out or an undo brought back, which a redo may take out again.
    removed: Lines,
    /// The files that running commands have moved something to. If they also change one, it counts as their own.
    moved_to: Vec<&'static str>,
    /// After that, the user's edits are in the killed run's step, where naming them takes them back.
    was_killed_in_command: bool,
    last_line: usize,
    story: Vec<String>,
}

struct ModelRun {
    /// `None` once the run has ended.
    handle: Option<Undo>,
    is_task: bool,
    added: Lines,
}

#[test]
fn no_sequence_loses_content_and_redo_reverses_undo() {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = setting("UNDO_SEED", 0);
    let seeds = Vec::from_iter((first..first + setting("UNDO_SEQUENCES", 40)).chain(EARLIER_FINDS));
    let play = |seed: &u64| Ok::<_, ()>((*seed, std::panic::catch_unwind(|| Simulation::new(*seed).play()).ok()));
    let played = crate::util::parallel::parallel_map(&seeds, play).unwrap();
    let failed = Vec::from_iter(played.iter().filter(|(_, undos)| undos.is_none()).map(|(seed, _)| seed));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    let undos: usize = played.iter().filter_map(|(_, undos)| *undos).sum();
    println!("{} sequences, with {undos} undos", seeds.len());
    assert!(undos > seeds.len() / 2);
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (has_git, is_large) = (random.usize(..4) == 0, random.bool());
        let texts = FILES.map(|name| (0..4).map(|line| format!("{name} {line}\n")).collect::<String>());
        let files = FILES.iter().zip(&texts).map(|(name, text)| (*name, text.as_str()));
        let mut project = UndoFixture::new(&Vec::from_iter(files.chain([(".gitignore", ".env\n")])));
        if has_git {
            project = project.committed();
        }
        let (story, (messages, runs, removed, moved_to, last_line)) =
            (vec![format!("seed {seed}")], Default::default());
        let mut simulation = Self {
            project,
            random,
            has_git,
            is_large,
            session: "first".into(),
            messages,
            runs,
            removed,
            moved_to,
            was_killed_in_command: false,
            last_line,
            story,
        };
        simulation.restart();
        simulation
    }

    /// Returns how many undos it checked.
    fn play(mut self) -> usize {
        let mut undos = 0;
        for _ in 0..ACTIONS {
            let open = Vec::from_iter((0..self.runs.len()).filter(|run| self.runs[*run].handle.is_some()));
            match (self.random.usize(..20), self.random.choice(open)) {
                (0..=2, _) | (3..=9, None) => self.start_run(),
                (3..=7, Some(run)) => self.work(run),
                (8..=9, Some(run)) => self.end_run(run),
                (10..=12, _) => {
                    // What the user does while a command runs can't be told from the command's work.
                    let owners = self.in_command();
                    self.change(&owners, "user");
                }
                (13..=16, _) => undos += self.undo(),
                (17, _) => self.redo(),
                (18, _) => undos += self.rewind(),
                _ => self.kill(),
            }
        }
        undos
    }

    fn start_run(&mut self) {
        let is_task = self.runs.iter().any(|run| run.handle.is_some() && !run.is_task) || self.random.bool();
        let id = self.runs.len();
        let handle = if is_task { self.project.task(id as u32) } else { self.project.undo.for_run() };
        self.messages += usize::from(!is_task);
        handle.set_message_count(self.messages);
        self.story.push(format!("run {id} starts, as a task: {is_task}"));
        self.runs.push(ModelRun { handle: Some(handle), is_task, added: Lines::new() });
        self.work(id);
    }

    fn work(&mut self, run: usize) {
        let (handle, cancel) = (self.runs[run].handle.clone().unwrap(), CancellationToken::new());
        if !handle.is_in_command() && self.random.bool() {
            let name = self.any_file();
            let path = self.project.path(name);
            let write = || self.as_work_of(&[run], &format!("run {run}'s tool"), |this| this.edit(name));
            return assert_eq!(handle.record_write(&[&path], &cancel, write).1, NO_WARNINGS);
        }
        if !handle.is_in_command() {
            assert_eq!(handle.begin_command("", &cancel), NO_WARNINGS);
        }
        let owners = self.in_command();
        self.change(&owners, &format!("run {run}'s command"));
        if self.random.usize(..4) > 0 {
            self.story.push(format!("run {run}'s command ends"));
            assert_eq!(handle.end_command(false), NO_WARNINGS);
        }
    }

    fn end_run(&mut self, run: usize) {
        if let Some(handle) = self.runs[run].handle.take() {
            self.story.push(format!("run {run} ends"));
            assert_eq!(handle.end_run(false), NO_WARNINGS);
        }
    }

    fn in_command(&self) -> Vec<usize> {
        (0..self.runs.len()).filter(|run| self.runs[*run].handle.as_ref().is_some_and(Undo::is_in_command)).collect()
    }

    fn change(&mut self, owners: &[usize], who: &str) {
        let (name, other) = (self.any_file(), self.any_file());
        self.moved_to.retain(|_| !owners.is_empty());
        match self.random.usize(..if self.has_git { 9 } else { 6 }) {
            0..=2 => self.as_work_of(owners, who, |this| this.edit(name)),
            3 => self.as_work_of(owners, who, |this| {
                format!("deletes {name}: {:?}", fs::remove_file(this.project.path(name)))
            }),
            4..=5 => {
                // A move adds no line, so undoing it may lose none. Lines change hands only when they are written.
                let before = self.lines();
                let moved = fs::rename(self.project.path(name), self.project.path(other));
                self.moved_to.extend(owners.first().map(|_| other));
                self.story.push(format!("{who} moves {name} to {other}: {moved:?}"));
                self.removed.extend(before.difference(&self.lines()).filter(|_| !owners.is_empty()).cloned());
            }
            _ => self.as_work_of(owners, who, |this| {
                let command = this.random.choice(GIT_COMMANDS).unwrap();
                this.project.shell(&format!("({command}) >/dev/null 2>&1 || true"));
                format!("runs {command}")
            }),
        }
    }

    fn edit(&mut self, name: &str) -> String {
        let text = fs::read_to_string(self.project.path(name)).unwrap_or_default();
        let mut lines = Vec::from_iter(text.split_inclusive('\n'));
        self.last_line += 1;
        let (new, at) = (format!("line {}\n", self.last_line), self.random.usize(..=lines.len()));
        lines.splice(at..lines.len().min(at + self.random.usize(..2)), [new.as_str()]);
        self.project.write(name, &lines.concat());
        format!("writes {name}: {lines:?}")
    }

    fn as_work_of(&mut self, owners: &[usize], who: &str, act: impl FnOnce(&mut Self) -> String) {
        let before = FILES.map(|name| self.lines_of(name));
        let what = act(self);
        self.story.push(format!("{who} {what}"));
        for (name, before) in FILES.iter().zip(before) {
            let after = self.lines_of(name);
            for owner in owners {
                let is_remade = self.moved_to.contains(name) && after != before;
                self.runs[*owner]
                    .added
                    .extend(after.iter().filter(|line| is_remade || !before.contains(*line)).cloned());
                self.removed.extend(before.difference(&after).cloned());
            }
        }
    }

    fn undo(&mut self) -> usize {
        let turns = (0..self.runs.len()).filter(|run| !self.runs[*run].is_task);
        Vec::from_iter(turns).into_iter().for_each(|turn| self.end_run(turn));
        let task = self.random.choice(0..self.runs.len()).filter(|run| self.runs[*run].is_task && self.random.bool());
        task.into_iter().for_each(|task| self.end_run(task));
        let names = Vec::from_iter((self.random.usize(..4) == 0).then(|| self.any_file()));
        let scope = task.map_or(UndoScope::Latest, |task| UndoScope::Task(TaskId(task as u32)));
        let Some(lost) = self.undo_and_maybe_redo(request(Back, scope, &names)) else { return 0 };
        if self.was_killed_in_command && !names.is_empty() {
            return 1;
        }
        let mut authors = self.runs.iter().enumerate().filter(|(run, _)| task.is_none_or(|task| task == *run));
        assert!(authors.any(|(_, run)| lost.is_subset(&run.added)), "lost {lost:?}:\n{}", self.story.join("\n"));
        1
    }

    fn rewind(&mut self) -> usize {
        (0..self.runs.len()).for_each(|run| self.end_run(run));
        let Some(message) = self.random.choice(1..self.messages + 1) else { return 0 };
        let lost = self.undo_and_maybe_redo(request(Back, UndoScope::Since(message), &[]));
        let is_made = |line: &String| self.runs.iter().any(|run| run.added.contains(line));
        assert!(lost.iter().flatten().all(is_made), "lost {lost:?}:\n{}", self.story.join("\n"));
        let [source, fork] = [self.session.clone(), format!("{}+", self.session)].map(SessionId);
        inherit(&self.project.paths.data, &source, &fork, Some(message - 1)).unwrap();
        (self.session, self.messages) = (fork.0, message - 1);
        self.restart();
        usize::from(lost.is_some())
    }

    /// Returns the lines that the undo took out of the tree, or `None` if there was nothing to undo.
    fn undo_and_maybe_redo(&mut self, request: UndoRequest) -> Option<Lines> {
        let (state, lines, by_file) = (self.state(), self.lines(), FILES.map(|name| self.lines_of(name)));
        self.carry_out(request)?;
        let lost = lines.difference(&self.lines()).cloned().collect();
        // A line is brought back even if another file still has it.
        let now = FILES.map(|name| self.lines_of(name));
        let copies = |files: &[Lines], line: &String| files.iter().filter(|file| file.contains(line)).count();
        self.removed.extend(self.lines().into_iter().filter(|line| copies(&now, line) > copies(&by_file, line)));
        if self.random.bool() {
            self.carry_out(latest(Redo));
            assert_eq!(self.state(), state, "{}", self.story.join("\n"));
        }
        Some(lost)
    }

    fn redo(&mut self) {
        let before = self.lines();
        self.carry_out(latest(Redo));
        let lost: Lines = before.difference(&self.lines()).cloned().collect();
        assert!(lost.is_subset(&self.removed), "lost {lost:?}:\n{}", self.story.join("\n"));
    }

    fn carry_out(&mut self, request: UndoRequest) -> Option<()> {
        self.story.push(format!("{request:?}"));
        let plan = match self.project.undo.plan(request) {
            Err(UndoError::NothingToUndo | UndoError::NothingToRedo) => return None,
            plan => plan.unwrap(),
        };
        self.story.push(self.project.undo.apply(plan, GitConsent::Given).unwrap());
        Some(())
    }

    /// Dropping every handle leaves on disk what `kill -9` would.
    fn kill(&mut self) {
        let was_in_command = !self.in_command().is_empty();
        self.story.push("steerline is killed".into());
        self.runs.iter_mut().for_each(|run| run.handle = None);
        self.restart();
        if was_in_command {
            self.was_killed_in_command = true;
            let_files_age();
        }
    }

    fn restart(&mut self) {
        self.project.undo = session(&self.project.paths, &self.session, self.is_large);
        self.project.undo.set_message_count(self.messages);
    }

    fn any_file(&mut self) -> &'static str {
        self.random.choice(FILES).unwrap()
    }

    fn lines_of(&self, name: &str) -> Lines {
        fs::read_to_string(self.project.path(name)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn lines(&self) -> Lines {
        FILES.iter().flat_map(|name| self.lines_of(name)).collect()
    }

    fn state(&self) -> (Vec<(PathBuf, u32, String)>, Option<String>) {
        let files = self.project.tree_state().into_iter();
        let files = files.map(|(path, (mode, bytes))| (path, mode, String::from_utf8(bytes).unwrap()));
        (files.collect(), self.has_git.then(|| self.project.git_state()))
    }
}
