//! The session's sandboxes: what each allows, made when first needed and again when the files that it guards are replaced.

mod network;
mod npm;
mod quarantine;
mod temp;
mod tier;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::SystemTime;
use std::{fs, io};

use tokio_util::sync::CancellationToken;

pub use self::network::NetworkRules;
use self::network::{CommandNetwork, ForwardedPorts};
pub use self::quarantine::{ProtectedPathWatch, Quarantine, QuarantinedPath, WatchedPaths};
use self::temp::{ListingNumber, SessionTemp};
use super::git::GitRepository;
use super::places::Places;
use crate::config;
use crate::util::sync::lock;
use crate::workspace::process::{CopyView, Launcher, Namespaces, ProcessSpec, SandboxPolicy, SandboxTier, SocketSet};

/// What a command may write to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confinement {
    Unconfined,
    Workspace,
    /// As `Workspace`, but git can also check out the project's settings. No ruling gives it.
    Checkout,
    TempOnly,
}

/// How well this system's sandbox can confine a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SandboxFit {
    Missing,
    /// It leaves something open that a command may not have unasked, and this says what.
    Leaky(String),
    Tight,
}

/// What the sandbox needs to know of the session that it serves.
#[derive(Clone)]
pub struct SessionFacts {
    /// Whether the user can be asked.
    pub attended: bool,
    /// The ports of the loopback where steerline may look for a model.
    pub model_ports: Vec<u16>,
}

/// The sandboxes of one workspace, one for each kind of confinement.
pub struct Sandbox {
    places: Arc<Places>,
    settings: config::SandboxConfig,
    session: OnceLock<SessionFacts>,
    /// Set by the first try, to the best tier that works or to why none does.
    tier: OnceLock<Result<SandboxTier, String>>,
    /// What the user has yet to be told.
    warnings: Mutex<Vec<String>>,
    waived: Once,
    forwarded: Arc<ForwardedPorts>,
    state: Mutex<SandboxState>,
}

#[derive(Default)]
struct SandboxState {
    temp: Option<SessionTemp>,
    namespaces: Namespaces,
    /// The sockets that commands and their proxies listen on.
    listeners: Arc<SocketSet>,
    made: HashMap<Confinement, MadeSandbox>,
    ended: CancellationToken,
}

struct MadeSandbox {
    launcher: Arc<Launcher>,
    identities: Vec<Option<FileIdentity>>,
    /// Without mounts, what is new in a folder above a hidden path can't be read until the sandbox is made again.
    above_hidden: Vec<Option<SystemTime>>,
    shown: ListingNumber,
    /// Each running command holds a clone.
    users: Arc<()>,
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

/// One command's place in a sandbox. It is kept for as long as the command runs.
pub struct SandboxHandle {
    network: CommandNetwork,
    tmpdir: PathBuf,
    npm_config: Option<PathBuf>,
    _user: Arc<()>,
}

impl SandboxHandle {
    pub fn confine(&self, launch: ProcessSpec) -> ProcessSpec {
        let launch = self.network.confine(launch).env("TMPDIR", &self.tmpdir);
        self.npm_config.iter().fold(launch, |launch, file| launch.env(npm::CONFIG_VARIABLE, file))
    }

    /// Keeps the command's servers open to the user, and calls `tell` with each one's own port and its port on the
    /// host. It never returns.
    pub async fn open_servers(&self, tell: impl Fn(u16, u16)) {
        self.network.open_servers(tell).await;
    }
}

impl Sandbox {
    pub fn new(places: Arc<Places>, settings: config::SandboxConfig) -> Self {
        let (session, tier, warnings, forwarded, state) = Default::default();
        Self { places, settings, session, tier, warnings, waived: Once::new(), forwarded, state }
    }

    /// Sandboxes like these for a task's copy, with a loopback and temp folders of their own.
    pub fn for_copy(&self, places: Arc<Places>) -> Self {
        Self { session: self.session.clone(), ..Self::new(places, self.settings.clone()) }
    }

    fn mounted_copy(&self) -> Option<&CopyView> {
        self.places.copy.as_deref().filter(|view| view.is_mounted())
    }

    pub fn serve(&self, session: SessionFacts) {
        self.session.get_or_init(|| session);
    }

    pub fn model_ports(&self) -> &[u16] {
        self.session.get().map_or(&[], |session| &session.model_ports)
    }

    /// The first call finds out by making a sandbox. Blocks.
    pub fn fit(&self, confinement: Confinement) -> SandboxFit {
        let workspace = &self.places.paths.workspace;
        let hidden_inside = || {
            let mut secrets = self.places.secrets().iter().filter(|_| confinement != Confinement::TempOnly);
            secrets.find_map(|secret| secret.strip_prefix(workspace).ok().filter(|_| secret.exists()))
        };
        match self.tier(confinement) {
            Err(_) => SandboxFit::Missing,
            Ok(tier) if tier.namespaces => SandboxFit::Tight,
            Ok(tier) if !tier.broker => SandboxFit::Leaky("the sandbox can't protect file permissions here".into()),
            Ok(_) => hidden_inside().map_or(SandboxFit::Tight, |secret| {
                SandboxFit::Leaky(format!("the sandbox can't keep {} hidden here", secret.display()))
            }),
        }
    }

    /// Whether there is a sandbox, as far as that is known without making one.
    pub fn may_exist(&self) -> bool {
        self.tier.get().map_or(cfg!(target_os = "linux"), Result::is_ok)
    }

    pub fn has_open_network(&self) -> bool {
        self.settings.network
    }

    /// Whether this port of the host's `localhost` leads to a server in the sandbox.
    pub fn forwards(&self, port: u16) -> bool {
        self.forwarded.contains(port)
    }

    /// Whether mounts make the protected paths read-only. It is false until a sandbox has been made.
    pub fn has_mounts(&self) -> bool {
        matches!(self.tier.get(), Some(Ok(tier)) if tier.namespaces)
    }

    /// Without a broker or a recent Landlock, the host's Unix sockets are kept out of reach by allowing none.
    pub fn allows_unix_sockets(&self) -> bool {
        matches!(self.tier.get(), Some(Ok(tier)) if tier.broker || tier.landlock_stops_unix_sockets())
    }

    /// Whether a command that a rule allows is to run unconfined, and warns of that once. Scripts rely on it where
    /// release 0.2.0 had no sandbox.
    pub fn waive_for_script(&self) -> bool {
        let is_script = self.session.get().is_some_and(|session| !session.attended);
        let is_lesser =
            matches!(self.tier.get(), Some(Ok(tier)) if !(tier.namespaces && tier.landlock_stops_signals()));
        if is_script && is_lesser {
            let warning = "In a script on this system, commands that a bash rule allows run unconfined. To confine them too, name their hosts with --net or a net rule.";
            self.waived.call_once(|| lock(&self.warnings).push(warning.into()));
        }
        is_script && is_lesser
    }

    /// What is enforced. It is an error if there is no sandbox or a weaker one. Blocks.
    pub fn report(&self) -> Result<String, String> {
        tier::report(self.tier(Confinement::TempOnly)?, self.settings.network)
    }

    /// Each is given once a session.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings))
    }

    /// Blocks.
    pub fn enter(&self, confinement: Confinement, rules: Arc<dyn NetworkRules>) -> io::Result<SandboxHandle> {
        let tier = self.tier(confinement).map_err(io::Error::other)?;
        let state = &mut *lock(&self.state);
        let (launcher, user) = self.prepare(state, confinement, tier)?;
        let tmpdir = self.temp(&mut state.temp)?.tmpdir().to_owned();
        let npm_config = npm::write_shown_config(&self.places.paths.home, &tmpdir);
        let network = CommandNetwork::new(launcher, rules, self.forwarded.clone(), state.ended.clone())?;
        Ok(SandboxHandle { network, tmpdir, npm_config, _user: user })
    }

    /// The folder that sandboxed commands know as `$TMPDIR`. Blocks.
    pub fn tmpdir(&self) -> Option<PathBuf> {
        self.temp(&mut lock(&self.state).temp).ok().map(|temp| temp.tmpdir().to_owned())
    }

    /// Whether this resolved path is one of the session's temporary files.
    pub fn is_temporary(&self, path: &Path) -> bool {
        lock(&self.state).temp.as_ref().is_some_and(|temp| temp.holds(path))
    }

    /// Where the session keeps what its commands know as `path`, in `/tmp` or its like. A name that is free there
    /// counts only if `claims_free_name` says so. Blocks.
    pub fn own_temp_path(&self, path: &Path, claims_free_name: impl FnOnce() -> bool) -> Option<PathBuf> {
        if !temp::is_shared(path) || path.starts_with(&self.places.paths.workspace) {
            return None;
        }
        let claims = claims_free_name();
        let tier = *self.tier.get()?.as_ref().ok()?;
        lock(&self.state).temp.as_ref()?.own_path(path, tier, claims)
    }

    /// Lets a command that is about to run outside the sandbox find the session's files in `/tmp`. Blocks.
    pub fn share_temp(&self) {
        lock(&self.state).temp.iter().for_each(SessionTemp::link_entries);
    }

    fn tier(&self, confinement: Confinement) -> Result<SandboxTier, String> {
        let first_try = || {
            let outcome = self.best_tier(confinement);
            let absent = self.settings.writable.iter().filter(|path| !self.places.expand(path).exists());
            let absent = absent.map(|path| format!("sandbox.writable names {}, which does not exist.", path.display()));
            let weaker =
                |what| format!("The sandbox is weaker here: {what}. `steerline doctor` says how to strengthen it.");
            *lock(&self.warnings) = match &outcome {
                Err(cause) => {
                    vec![format!("There is no sandbox here ({cause}), so commands need approval and run unconfined.")]
                }
                Ok(tier) => tier::weaknesses(*tier).map(weaker).into_iter().chain(absent).collect(),
            };
            outcome
        };
        self.tier.get_or_init(first_try).clone()
    }

    fn best_tier(&self, confinement: Confinement) -> Result<SandboxTier, String> {
        let (candidates, mut causes) = (tier::candidates(), Vec::new());
        // Without namespaces, a command would find the user's own files where it expects the copy.
        for &tier in candidates.iter().filter(|tier| tier.namespaces || self.mounted_copy().is_none()) {
            match self.prepare(&mut lock(&self.state), confinement, tier) {
                Ok(_) => return Ok(tier),
                Err(error) => causes.push(error.to_string()),
            }
        }
        if cfg!(target_os = "linux") && candidates.iter().all(|tier| tier.landlock == 0) {
            causes.push("this kernel has no Landlock".into());
        }
        causes.dedup();
        Err(causes.join("; "))
    }

    fn temp<'a>(&self, slot: &'a mut Option<SessionTemp>) -> io::Result<&'a mut SessionTemp> {
        let make = || {
            let writable: Vec<_> = self.writable().iter().filter_map(|path| path.canonicalize().ok()).collect();
            SessionTemp::new(&writable)
                .map_err(|error| io::Error::other(format!("no temp folder can be made: {error}")))
        };
        let temp = slot.take().filter(SessionTemp::exists).map_or_else(make, Ok)?;
        Ok(slot.insert(temp))
    }

    /// Returns a sandbox that is up to date, and a token that marks it as in use.
    fn prepare(
        &self,
        state: &mut SandboxState,
        confinement: Confinement,
        tier: SandboxTier,
    ) -> io::Result<(Arc<Launcher>, Arc<()>)> {
        let temp = self.temp(&mut state.temp)?;
        if !state.made.contains_key(&confinement) {
            self.create_mount_points(confinement);
        }
        let wanted = self.wanted(confinement, temp, tier);
        // Replacing a file from outside, as `git config` does, takes its mount away.
        let mounted = if tier.namespaces { &wanted.protected[..] } else { &[] };
        let identities: Vec<_> =
            [&wanted.writable, mounted, &wanted.hidden].into_iter().flatten().map(FileIdentity::of).collect();
        let hidden = wanted.hidden.iter().filter(|path| !tier.namespaces && path.exists());
        let above_hidden =
            hidden.flat_map(|path| path.ancestors().skip(1)).map(|folder| folder.metadata().ok()?.modified().ok());
        let above_hidden: Vec<_> = above_hidden.collect();
        // A new sandbox can't signal the processes of the old one, so a mere new file waits until none runs.
        let is_current = |made: &MadeSandbox| {
            let sees_all = made.above_hidden == above_hidden || Arc::strong_count(&made.users) > 1;
            made.identities == identities && sees_all && made.launcher.is_alive()
        };
        let mut made = match state.made.remove(&confinement).filter(is_current) {
            Some(made) => made,
            None => {
                self.mounted_copy().map(|view| view.lend_namespaces(&mut state.namespaces)).transpose()?;
                let launcher = Launcher::confined(resolved(&wanted), &mut state.namespaces, state.listeners.clone())?;
                let (launcher, shown, users) = (Arc::new(launcher), ListingNumber::default(), Arc::default());
                MadeSandbox { launcher, identities, above_hidden, shown, users }
            }
        };
        if tier.namespaces {
            made.launcher.show_temp_entries(&temp.names_to_show(
                &mut made.shown,
                tier,
                &made.launcher.policy().writable,
            ))?;
        } else {
            temp.link_entries();
        }
        let ready = (made.launcher.clone(), made.users.clone());
        state.made.insert(confinement, made);
        Ok(ready)
    }

    /// The protected paths where a command can write. Anywhere else, one that appears is not a command's doing.
    pub fn protected_in_reach(&self) -> Vec<PathBuf> {
        let (writable, mut protected) = (self.writable(), self.places.protected());
        protected.retain(|path| writable.iter().any(|top| path.starts_with(top)));
        protected
    }

    /// Whether a command's output names a path that the sandbox hides.
    pub fn hides_path_in(&self, output: &str) -> bool {
        // A task's copy lies in a hidden folder, and any traceback there names it.
        let output = output.replace(&*self.places.paths.workspace.to_string_lossy(), "");
        self.places.secrets().iter().filter_map(|secret| secret.to_str()).any(|secret| output.contains(secret))
    }

    pub fn close(&self) {
        std::mem::take(&mut *lock(&self.state)).ended.cancel();
    }

    /// Only what exists can be mounted. Whatever can't be made here, no command can make either.
    fn create_mount_points(&self, confinement: Confinement) {
        crate::util::disk::create_private_dir(&self.places.paths.data).ok();
        if matches!(confinement, Confinement::Workspace | Confinement::Checkout) {
            self.places.create_caches();
            if let Some(repository) = GitRepository::of(&self.places.paths.workspace) {
                fs::create_dir(repository.folder.join("hooks")).ok();
            }
        }
    }

    /// The policy with its paths as they are named, whether they exist or not.
    fn wanted(&self, confinement: Confinement, temp: &SessionTemp, tier: SandboxTier) -> SandboxPolicy {
        let (places, temp_places) = (&self.places, temp.places(tier));
        let mut policy = SandboxPolicy {
            writable: temp_places.iter().map(|place| place.own()).chain([temp.tmpdir()]).map(Into::into).collect(),
            protected: Vec::new(),
            hidden: places.secrets().to_vec(),
            whole: Vec::new(),
            temp: temp_places,
            copy: self.mounted_copy().map(|view| view.place.clone()),
            network: self.settings.network,
            tier,
        };
        if matches!(confinement, Confinement::Workspace | Confinement::Checkout) {
            policy.writable.extend(self.writable());
            policy.whole.push(places.paths.workspace.clone());
            policy.protected = places.read_only(confinement == Confinement::Checkout);
        }
        policy
    }

    /// The folders that commands may write to in every mode but `read-only`.
    fn writable(&self) -> Vec<PathBuf> {
        let (places, workspace) = (&self.places, &self.places.paths.workspace);
        let repository = GitRepository::of(workspace).map(|repository| repository.folder);
        let listed = self.settings.writable.iter().map(|path| places.expand(path));
        [workspace.clone()].into_iter().chain(repository).chain(places.caches()).chain(listed).collect()
    }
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
    SandboxPolicy { writable, protected, hidden: existing(&wanted.hidden), ..wanted.clone() }
}
