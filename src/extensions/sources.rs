//! This module finds and reads the files that users write, and collects warnings about them.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use super::front_matter::MarkdownFile;
use super::hooks::{DeclaredHooks, HookScope};
use super::inventory::Inventory;
use crate::config::Paths;
use crate::util::disk;
use crate::util::text::DecodedText;

const MAX_FILE_BYTES: u64 = 1024 * 1024;
/// How deep commands, agents and skills may lie in sub-folders. It also ends a loop of symlinks.
pub const MAX_DEPTH: usize = 4;

/// These keys of front matter describe a file, and ask for nothing.
const DESCRIPTIVE_KEYS: [&str; 10] =
    ["name", "description", "license", "compatibility", "metadata", "version", "author", "tags", "category", "color"];

/// The owner says whether a file comes from the user or from the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceOwner {
    User,
    /// A stranger may have written the project, so its files may not link to anything outside the workspace.
    Project,
}

/// This is the path of a file or folder to load, with its owner. It need not exist.
#[derive(Clone, Debug)]
pub struct SourcePath {
    pub path: PathBuf,
    pub owner: SourceOwner,
}

impl SourcePath {
    pub fn user(path: PathBuf) -> Self {
        Self { path, owner: SourceOwner::User }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self { path: self.path.join(name), owner: self.owner }
    }

    /// The file `name` in this folder, in any of the letter cases that people give it.
    pub fn find(&self, name: &str) -> Option<Self> {
        let lower = name.to_ascii_lowercase();
        let capitalised = name[..1].to_ascii_uppercase() + &lower[1..];
        let spellings = [name.to_owned(), lower, capitalised, name.to_ascii_uppercase()];
        spellings.iter().map(|name| self.join(name)).find(Self::exists)
    }

    /// A broken link exists too, so that it is reported.
    pub fn exists(&self) -> bool {
        self.path.symlink_metadata().is_ok()
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn read(&self, paths: &Paths) -> io::Result<String> {
        self.decode(paths).map(DecodedText::into_lf)
    }

    fn decode(&self, paths: &Paths) -> io::Result<DecodedText> {
        self.check_bounds(paths)?;
        let decoded = DecodedText::new(&disk::read_limited(&self.path, MAX_FILE_BYTES)?);
        if decoded.text.contains('\0') { Err(io::Error::other("it is not UTF-8 text")) } else { Ok(decoded) }
    }

    fn check_bounds(&self, paths: &Paths) -> io::Result<()> {
        if self.owner == SourceOwner::User {
            return Ok(());
        }
        let target = self.path.canonicalize()?;
        // `AGENTS.md` may well link to `.cursorrules`, but a link to `.env` would send it to the model.
        let is_rules = ["rules", ".mdc"].iter().any(|ending| target.to_string_lossy().ends_with(ending));
        if !target.starts_with(&paths.workspace) {
            Err(io::Error::other("it leads outside the workspace"))
        } else if is_markdown(&self.path) && !is_markdown(&target) && !is_rules {
            Err(io::Error::other("it links to a file that is not Markdown"))
        } else {
            Ok(())
        }
    }
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ["md", "markdown"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// This finds and reads extension files at start-up, and collects a warning for each bad one.
pub struct SourceLoader<'a> {
    pub paths: &'a Paths,
    pub project_trusted: bool,
    pub warnings: Vec<String>,
    pub inventory: Inventory,
    /// The hooks in the front matter of the agents and skills that have been loaded.
    pub declared_hooks: Vec<DeclaredHooks>,
}

impl<'a> SourceLoader<'a> {
    pub fn new(paths: &'a Paths, project_trusted: bool) -> Self {
        Self {
            paths,
            project_trusted,
            warnings: Vec::new(),
            inventory: Inventory::default(),
            declared_hooks: Vec::new(),
        }
    }

    /// The folders from the workspace down to the current one.
    pub fn project_folders(&self) -> Vec<SourcePath> {
        let inside = self.paths.cwd.ancestors().take_while(|folder| folder.starts_with(&self.paths.workspace));
        let mut folders: Vec<_> =
            inside.map(|path| SourcePath { path: path.to_owned(), owner: SourceOwner::Project }).collect();
        folders.reverse();
        folders
    }

    /// The project's file or folder `name`, if it may take effect.
    pub fn trusted(&self, name: &str) -> Option<SourcePath> {
        self.project(name).filter(|_| self.project_trusted)
    }

    pub fn project(&self, name: &str) -> Option<SourcePath> {
        let path = self.paths.workspace.join(name);
        // Started in the home folder, `.claude` is the user's own, and is loaded as that.
        let users_own = self.paths.workspace == self.paths.home && name.starts_with(".claude");
        (!users_own).then_some(SourcePath { path, owner: SourceOwner::Project })
    }

    /// The Markdown files of a `kind`, such as `commands`, with the names of their sub-folders. Earlier ones win.
    pub fn markdown_files(&mut self, kind: &str) -> Vec<(Vec<String>, SourcePath)> {
        let project = [".steerline", ".claude"].map(|folder| self.trusted(folder));
        let user = [self.paths.config_dir.clone(), self.paths.home.join(".claude")].map(SourcePath::user);
        let mut files = Vec::new();
        for folder in project.into_iter().flatten().chain(user) {
            self.walk(&folder.join(kind), &[], &mut files);
        }
        files
    }

    /// The Markdown files of one folder, with the names of their sub-folders.
    pub fn markdown_files_in(&mut self, folder: &SourcePath) -> Vec<(Vec<String>, SourcePath)> {
        let mut files = Vec::new();
        self.walk(folder, &[], &mut files);
        files
    }

    fn walk(&mut self, folder: &SourcePath, sub_folders: &[String], files: &mut Vec<(Vec<String>, SourcePath)>) {
        for entry in self.entries(folder) {
            if is_markdown(&entry.path) {
                files.push((sub_folders.to_vec(), entry));
            } else if sub_folders.len() < MAX_DEPTH && entry.path.is_dir() {
                self.walk(&entry, &[sub_folders, &[entry.name()]].concat(), files);
            }
        }
    }

    /// What a folder holds, by name, without hidden files. A missing folder holds nothing.
    pub fn entries(&mut self, folder: &SourcePath) -> Vec<SourcePath> {
        let listing = folder.path.read_dir().and_then(|listing| folder.check_bounds(self.paths).map(|()| listing));
        match listing {
            Ok(listing) => {
                let mut names: Vec<_> = listing.flatten().map(|entry| entry.file_name()).collect();
                names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
                names.sort();
                names.into_iter().map(|name| folder.join(name)).collect()
            }
            Err(error) if disk::is_missing(&error) => Vec::new(),
            Err(error) => {
                self.skip(folder, error);
                Vec::new()
            }
        }
    }

    /// Reads and parses a file, or says why it is skipped.
    pub fn parse<T, E: Display>(&mut self, file: &SourcePath, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        let text = self.read(file)?;
        parse(&text).map_err(|cause| self.skip(file, cause)).ok()
    }

    /// Reads a file, or says why it is skipped. A file with invalid bytes is still used, with a warning.
    pub fn read(&mut self, file: &SourcePath) -> Option<String> {
        let decoded = file.decode(self.paths).map_err(|cause| self.skip(file, cause)).ok()?;
        let warning = decoded.invalid.map(|invalid| {
            format!("{}: {invalid}. Such bytes are read as \u{fffd}; save the file as UTF-8", self.label(file))
        });
        self.warnings.extend(warning.filter(|warning| !self.warnings.contains(warning)));
        Some(decoded.into_lf())
    }

    pub fn skip(&mut self, place: &SourcePath, cause: impl Display) {
        self.warnings.push(format!("Skipped {}: {cause}", self.label(place)));
    }

    /// Notes for `doctor` that something was loaded.
    pub fn record(&mut self, kind: &'static str, what: String) {
        self.inventory.loaded.push((kind, what));
    }

    /// Notes for `doctor` that something was left out by design.
    pub fn pass_over(&mut self, what_and_why: String) {
        self.inventory.passed_over.push(what_and_why);
    }

    /// Notes that a file uses a feature that steerline lacks.
    pub fn ignore(&mut self, feature: String, place: &SourcePath) {
        self.inventory.add_unsupported(feature, self.label(place));
    }

    /// Notes that a command, skill or agent is passed over, because an earlier one has its name.
    pub fn shadowed(&mut self, name: &str, file: &SourcePath) {
        self.pass_over(format!("{}: another file has the name {name}", self.label(file)));
    }

    /// Notes that a command, skill or agent was loaded, and which keys of its front matter are not among the `used`.
    /// With a `scope`, its hooks are kept.
    pub fn admit(
        &mut self,
        kind: &'static str,
        file: &SourcePath,
        text: &str,
        used: &[&str],
        scope: Option<HookScope>,
    ) {
        self.record(kind, self.label(file));
        let Ok(document) = MarkdownFile::parse(text) else { return };
        let is_known = |key: &str| {
            let mut known = used.iter().chain(&DESCRIPTIVE_KEYS).chain(scope.as_ref().map(|_| &"hooks"));
            known.any(|known| normalize_key(known) == normalize_key(key))
        };
        for key in document.keys().filter(|key| !is_known(key)) {
            // A restriction is named at every start.
            if normalize_key(key) == "disallowedtools" {
                self.warnings.push(format!("{}: `{key}` has no effect in a {kind}. Use a deny rule", self.label(file)));
            } else {
                self.ignore(format!("`{key}` in {kind}s"), file);
            }
        }
        match scope.zip(document.yaml("hooks")) {
            None => {}
            Some((scope, Ok(hooks))) => self.declared_hooks.push(DeclaredHooks { scope, file: file.clone(), hooks }),
            Some((_, Err(cause))) => self.warnings.push(format!("Skipped the hooks of {}: {cause}", self.label(file))),
        }
    }

    /// A short path for the user to read.
    pub fn label(&self, place: &SourcePath) -> String {
        match (place.path.strip_prefix(&self.paths.workspace), place.path.strip_prefix(&self.paths.home)) {
            (Ok(inside), _) if place.owner == SourceOwner::Project => inside.display().to_string(),
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => place.path.display().to_string(),
        }
    }
}

/// A name as it is typed after a slash or a flag: lower case, and one word.
pub fn slug(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_alphanumeric() && !"-_.:".contains(letter));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

/// A key without its case and separators, so that `maxTurns`, `max_turns` and `Max-Turns` are one.
pub fn normalize_key(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
