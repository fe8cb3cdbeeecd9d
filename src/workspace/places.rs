//! The paths that matter to safety: secrets, what would run later outside the sandbox, and build caches.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::git::GitRepository;
use super::process::CopyView;
use crate::config::Paths;
use crate::util::disk;
pub use crate::util::disk::resolve;

/// In the home folder.
const SECRETS: [&str; 31] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".password-store",
    ".mozilla",
    ".bash_history",
    ".zsh_history",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gh",
    ".config/gcloud",
    ".config/op",
    ".config/git/credentials",
    ".config/google-chrome",
    ".config/chromium",
    ".local/share/keyrings",
    "Library/Keychains",
];

/// In the workspace.
const PROJECT_SETTINGS: [&str; 3] = [".steerline", ".claude", ".mcp.json"];

/// In the home folder, which is writable when it is the workspace.
const USER_SETTINGS: [&str; 12] = [
    ".claude",
    ".gitconfig",
    ".config/git",
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".config/fish",
    ".config/autostart",
    ".config/systemd",
];

/// The variable that moves a tool's folder, its place in the home folder, and the caches in it.
/// Not the whole folder where that also holds programs or settings.
const CACHES: [(&str, &str, &[&str]); 8] = [
    ("XDG_CACHE_HOME", ".cache", &[""]),
    ("CARGO_HOME", ".cargo", &["registry", "git", ".package-cache", ".package-cache-mutate"]),
    ("npm_config_cache", ".npm", &[""]),
    ("PNPM_HOME", ".local/share/pnpm", &["store"]),
    ("BUN_INSTALL", ".bun", &["install/cache"]),
    ("GOPATH", "go", &["pkg"]),
    ("GRADLE_USER_HOME", ".gradle", &["caches", "daemon", "native", "wrapper", ".tmp"]),
    ("MAVEN_USER_HOME", ".m2", &["repository"]),
];
const CACHE_VARIABLES: [&str; 3] = ["CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE"];

/// Knows which paths around a workspace are secret, which are protected, and which are build caches.
pub struct Places {
    pub paths: Arc<Paths>,
    /// The paths of `sandbox.hidden`, as the user wrote them.
    hidden: Vec<PathBuf>,
    resolved_secrets: OnceLock<Vec<PathBuf>>,
    /// Set if the workspace is a task's copy.
    pub copy: Option<Arc<CopyView>>,
}

impl Places {
    pub fn new(paths: Arc<Paths>) -> Self {
        Self { paths, hidden: Vec::new(), resolved_secrets: OnceLock::new(), copy: None }
    }

    /// The places of a task's copy of this workspace. What is secret in the original is secret there too.
    pub fn for_copy(&self, paths: Arc<Paths>, view: Arc<CopyView>) -> Self {
        let both = self.secrets().iter().flat_map(|secret| [secret.clone(), view.place.rebase(secret)]);
        let mut secrets = Vec::from_iter(both.filter(|secret| !paths.workspace.starts_with(secret)));
        secrets.dedup();
        Self { paths, hidden: self.hidden.clone(), resolved_secrets: secrets.into(), copy: Some(view) }
    }

    /// In a copy, a setting that names a path of the original means the copy's.
    fn rebased(&self, path: PathBuf) -> PathBuf {
        self.copy.as_ref().map(|view| view.place.rebase(&path)).unwrap_or(path)
    }

    /// Treats these paths as secret too.
    pub fn hiding(self, hidden: &[PathBuf]) -> Self {
        Self { hidden: hidden.to_vec(), ..self }
    }

    /// steerline's own data, well-known stores of keys, and what the user has hidden. They need not exist.
    pub fn secrets(&self) -> &[PathBuf] {
        self.resolved_secrets.get_or_init(|| {
            let Paths { home, data, config_file, workspace, .. } = &*self.paths;
            let own = [data.clone(), copies_folder(data), config_file.clone()]
                .into_iter()
                .chain(self.hidden.iter().map(|path| self.expand(path)));
            let all = SECRETS.iter().map(|name| home.join(name)).chain(own).map(|path| resolve(&path));
            // Starting steerline inside such a folder is consent to work there.
            all.filter(|secret| !workspace.starts_with(secret)).collect()
        })
    }

    /// For a resolved path. Searches ask this about every file, so it compares bytes.
    pub fn is_secret(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        let within = |folder: &PathBuf| {
            matches!(bytes.strip_prefix(folder.as_os_str().as_encoded_bytes()), Some([] | [b'/', ..]))
        };
        let holds_keys = bytes.starts_with(b"/proc/") && (path.ends_with("environ") || path.ends_with("mem"));
        holds_keys || self.secrets().iter().any(within)
    }

    /// What in the project decides which programs run later, outside the sandbox. It need not exist.
    pub fn project_settings(&self) -> Vec<PathBuf> {
        let workspace = &self.paths.workspace;
        let git = GitRepository::of(workspace).map_or_else(|| vec![workspace.join(".git")], |found| found.settings());
        self.agent_settings().chain(git).collect()
    }

    /// The project's settings and the user's.
    pub fn protected(&self) -> Vec<PathBuf> {
        self.project_settings().into_iter().chain(self.user_settings()).collect()
    }

    /// The protected paths that are mounted read-only. Git has to write the others, so they are watched instead. For a
    /// command that `checks_out` files, those include the settings that a project commits.
    pub fn read_only(&self, checks_out: bool) -> Vec<PathBuf> {
        let workspace = &self.paths.workspace;
        let git =
            GitRepository::of(workspace).map_or_else(|| vec![workspace.join(".git")], |found| found.fixed_settings());
        let committed = self.agent_settings().filter(|_| !checks_out);
        committed.chain(git).chain(self.user_settings()).collect()
    }

    /// The project's settings for steerline and other agents. They need not exist.
    pub fn agent_settings(&self) -> impl Iterator<Item = PathBuf> {
        PROJECT_SETTINGS.iter().map(|name| self.paths.workspace.join(name))
    }

    fn user_settings(&self) -> impl Iterator<Item = PathBuf> {
        USER_SETTINGS.iter().map(|name| self.paths.home.join(name)).chain([self.paths.config_dir.clone()])
    }

    /// For the file tools, which can also cover nested projects and paths that don't exist yet.
    pub fn is_protected(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.paths.workspace).unwrap_or(path);
        // Some file systems ignore case.
        let named = |part: &std::ffi::OsStr| {
            PROJECT_SETTINGS.iter().chain(&[".git"]).any(|name| part.eq_ignore_ascii_case(name))
        };
        inside.iter().any(named)
            || self.is_secret(path)
            || self.protected().iter().any(|top| path.starts_with(resolve(top)))
    }

    pub fn caches(&self) -> Vec<PathBuf> {
        let in_tool_folders = CACHES.iter().flat_map(|(variable, default, parts)| {
            let folder = path_variable(variable).unwrap_or_else(|| self.paths.home.join(default));
            parts.iter().map(move |part| folder.join(part))
        });
        in_tool_folders
            .chain(CACHE_VARIABLES.into_iter().filter_map(path_variable))
            .map(|path| self.rebased(path))
            .collect()
    }

    /// A command can't make a cache's own folder, so those that this project's tools will want are made for it.
    pub fn create_caches(&self) {
        let Paths { home, workspace, .. } = &*self.paths;
        let cargo = path_variable("CARGO_HOME").unwrap_or_else(|| home.join(".cargo"));
        let wanted = [
            ("", path_variable("XDG_CACHE_HOME").or_else(|| Some(home.join(".cache")))),
            ("package.json", path_variable("npm_config_cache").or_else(|| Some(home.join(".npm")))),
            ("go.mod", Some(path_variable("GOPATH").unwrap_or_else(|| home.join("go")).join("pkg"))),
            ("Cargo.toml", Some(cargo.join("registry"))),
            ("Cargo.toml", Some(cargo.join("git"))),
            ("Cargo.toml", path_variable("CARGO_TARGET_DIR")),
        ];
        for (sign, cache) in wanted {
            if let Some(cache) = cache.filter(|cache| !cache.starts_with(workspace) && workspace.join(sign).exists())
                && let Err(error) = std::fs::create_dir_all(&cache)
            {
                tracing::warn!(path = ?cache, %error, "can't create a cache folder for the sandbox");
            }
        }
    }

    /// A path as a user writes it in a setting: absolute, from `~`, or from the workspace.
    pub fn expand(&self, path: &Path) -> PathBuf {
        let Paths { workspace, home, .. } = &*self.paths;
        self.rebased(disk::expand(path, workspace, home))
    }
}

/// Where tasks' copies are kept. It lies beside the data folder, so that all of that can stay hidden from a task.
pub fn copies_folder(data: &Path) -> PathBuf {
    data.with_file_name("steerline-copies")
}

fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}
