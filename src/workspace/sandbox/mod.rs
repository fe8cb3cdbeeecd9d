//! The session's sandboxes: what each allows, made when first needed and again when the files that it guards are replaced.

mod quarantine;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;
use std::{fs, io};

pub use self::quarantine::{ProtectedPathWatch, QuarantinedPath};
use super::git::GitRepository;
use super::places::Places;
use crate::config;
use crate::workspace::process::{Launcher, Namespaces, ProcessSpec, SandboxPolicy, TempFolder};

/// Without a network, a proxy would only swallow requests meant for the loopback.
const PROXY_VARIABLES: [&str; 6] = ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// What a command may write to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confinement {
    Unconfined,
    Workspace,
    TempOnly,
}

/// The sandboxes of one workspace, one for each kind of confinement.
pub struct Sandbox {
    places: Arc<Places>,
    settings: config::SandboxConfig,
    /// Set by the first try, to why this system has no sandbox if it has none.
    probed: OnceLock<Result<(), String>>,
    /// What the first try found, until the user has been told.
    warnings: Mutex<Vec<String>>,
    state: Mutex<SandboxState>,
}

#[derive(Default)]
struct SandboxState {
    temp: Option<TempFolder>,
    namespaces: Namespaces,
    made: HashMap<Confinement, (Vec<Option<FileIdentity>>, Arc<Launcher>)>,
}

/// Tells a file from one that has taken its place. Inode numbers alone are reused at once.
#[derive(PartialEq, Eq)]
struct FileIdentity(u64, u64, Option<SystemTime>);

impl FileIdentity {
    fn of(path: impl AsRef<Path>) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let born = file.created().ok().or_else(|| file.modified().ok().filter(|_| file.is_file()));
        Some(Self(file.dev(), file.ino(), born))
    }
}

/// A sandbox that is ready for one command to be started in it.
pub struct SandboxHandle {
    launcher: Arc<Launcher>,
    temp: PathBuf,
    network: bool,
}

impl SandboxHandle {
    pub fn confine(&self, launch: ProcessSpec) -> ProcessSpec {
        let launch = launch.inside(self.launcher.clone()).env("TMPDIR", &self.temp);
        PROXY_VARIABLES.into_iter().filter(|_| !self.network).fold(launch, ProcessSpec::without_env)
    }

    pub fn has_network(&self) -> bool {
        self.network
    }
}

impl Sandbox {
    pub fn new(places: Arc<Places>, settings: config::SandboxConfig) -> Self {
        Self { places, settings, probed: OnceLock::new(), warnings: Mutex::default(), state: Mutex::default() }
    }

    /// Why this system has no sandbox. The first call finds out by making one. Blocks.
    pub fn probe(&self, confinement: Confinement) -> Result<(), String> {
        let first_try = || {
            let outcome = self.enter(confinement).map(drop).map_err(|error| error.to_string());
            let absent = self.settings.writable.iter().filter(|path| !self.places.expand(path).exists());
            *lock(&self.warnings) = match &outcome {
                Err(cause) => {
                    vec![format!("There is no sandbox here ({cause}), so commands need approval and run unconfined.")]
                }
                Ok(()) => absent
                    .map(|path| format!("sandbox.writable names {}, which does not exist.", path.display()))
                    .collect(),
            };
            outcome
        };
        self.probed.get_or_init(first_try).clone()
    }

    /// Each is given once a session.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }

    /// Blocks.
    pub fn enter(&self, confinement: Confinement) -> io::Result<SandboxHandle> {
        let state = &mut *lock(&self.state);
        let temp = match state.temp.take() {
            Some(temp) if temp.path().is_dir() => temp,
            _ => TempFolder::new().map_err(|error| io::Error::other(format!("no temp folder can be made: {error}")))?,
        };
        let temp = state.temp.insert(temp).path().to_owned();
        if !state.made.contains_key(&confinement) {
            self.create_mount_points(confinement);
        }
        let wanted = self.wanted(confinement, &temp);
        // Replacing a file from outside, as `git config` does, takes its mount away.
        let identities: Vec<_> =
            [&wanted.writable, &wanted.protected, &wanted.hidden].into_iter().flatten().map(FileIdentity::of).collect();
        let launcher = match state.made.get(&confinement) {
            Some((known, launcher)) if *known == identities && launcher.is_alive() => launcher.clone(),
            _ => Arc::new(Launcher::confined(&resolved(&wanted), &mut state.namespaces)?),
        };
        state.made.insert(confinement, (identities, launcher.clone()));
        Ok(SandboxHandle { launcher, temp, network: self.settings.network })
    }

    /// The protected paths where a command can write. Anywhere else, one that appears is not a command's doing.
    pub fn protected_in_reach(&self) -> Vec<PathBuf> {
        let (writable, mut protected) = (self.writable(), self.places.protected());
        protected.retain(|path| writable.iter().any(|top| path.starts_with(top)));
        protected
    }

    /// Whether a command's output names a path that the sandbox hides.
    pub fn hides_path_in(&self, output: &str) -> bool {
        self.places.secrets().iter().filter_map(|secret| secret.to_str()).any(|secret| output.contains(secret))
    }

    pub fn close(&self) {
        *lock(&self.state) = SandboxState::default();
    }

    /// Only what exists can be mounted. Whatever can't be made here, no command can make either.
    fn create_mount_points(&self, confinement: Confinement) {
        crate::util::disk::create_private_dir(&self.places.paths.data).ok();
        if confinement == Confinement::Workspace {
            self.places.create_caches();
            if let Some(repository) = GitRepository::of(&self.places.paths.workspace) {
                fs::create_dir(repository.folder.join("hooks")).ok();
            }
        }
    }

    /// The policy with its paths as they are named, whether they exist or not.
    fn wanted(&self, confinement: Confinement, temp: &Path) -> SandboxPolicy {
        let places = &self.places;
        let mut policy = SandboxPolicy {
            writable: vec![temp.to_owned()],
            protected: Vec::new(),
            hidden: places.secrets().to_vec(),
            network: self.settings.network,
        };
        if confinement == Confinement::Workspace {
            policy.writable.extend(self.writable());
            policy.protected = places.protected();
        }
        policy
    }

    /// Outside `read-only`.
    fn writable(&self) -> Vec<PathBuf> {
        let (places, workspace) = (&self.places, &self.places.paths.workspace);
        let repository = GitRepository::of(workspace).map(|repository| repository.folder);
        let listed = self.settings.writable.iter().map(|path| places.expand(path));
        [workspace.clone()].into_iter().chain(repository).chain(places.caches()).chain(listed).collect()
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Resolves the paths, and leaves out those that don't exist or need no mount.
fn resolved(wanted: &SandboxPolicy) -> SandboxPolicy {
    let existing = |paths: &[PathBuf]| paths.iter().filter_map(|path| path.canonicalize().ok()).collect::<Vec<_>>();
    let mut named: Vec<PathBuf> = wanted.writable.iter().map(|path| path.components().collect()).collect();
    let tops = existing(&named);
    // A command could have put a symlink that lies in a writable folder there itself, to widen the next sandbox.
    let is_untrusted_link = |step: &Path| {
        let folder = step.parent().and_then(|folder| folder.canonicalize().ok());
        step.is_symlink() && folder.is_some_and(|folder| tops.iter().any(|top| folder.starts_with(top)))
    };
    named.retain(|path| !path.ancestors().any(is_untrusted_link));
    let mut writable = existing(&named);
    writable.sort();
    writable.dedup_by(|inner, outer| inner.starts_with(outer));

    let mut protected = existing(&wanted.protected);
    protected.retain(|path| writable.iter().any(|top| path.starts_with(top)));
    protected.sort();
    protected.dedup();
    SandboxPolicy { writable, protected, hidden: existing(&wanted.hidden), network: wanted.network }
}
