//! A site is a scratch folder together with the user who runs steerline in it.

use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::model::runs;
use crate::support::scratch::{Running, Scratch};
use crate::support::turn::turn;

/// The model is told this when the sandbox may be why a command failed.
pub const HINT: &str = "retry with `unsandboxed: true`";
const NOBODY: u32 = 65534;

/// This is the user that a test's programs run as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum User {
    /// The one who runs the tests.
    Current,
    /// An ordinary user, whom only root can become.
    Nobody,
}

impl User {
    pub fn apply(self, command: &mut Command) -> &mut Command {
        match self {
            Self::Current => command,
            Self::Nobody => command.uid(NOBODY).gid(NOBODY),
        }
    }
}

/// This is a scratch folder in which programs run as one user.
pub struct Site {
    scratch: Scratch,
    pub user: User,
}

impl Deref for Site {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Site {
    pub fn new(user: User) -> Self {
        Self { scratch: Scratch::new(), user }
    }

    /// Runs a script outside the sandbox, as the site's user.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        self.hand_over();
        Running::start(self.user.apply(self.program("sh").args(["-ec", script]))).finish().exits(0).stdout
    }

    /// Makes the site's user the owner of all that the test has written.
    pub fn hand_over(&self) {
        if self.user == User::Nobody {
            let owner = format!("{NOBODY}:{NOBODY}");
            assert!(self.program("chown").args(["-R", &owner]).arg(self.root()).status().unwrap().success());
        }
    }

    /// Returns the command that starts steerline as the site's user.
    pub fn agent(&self) -> Command {
        if self.user == User::Current {
            return self.steerline();
        }
        // The build folder may be closed to other users.
        let copy = self.root().join("steerline");
        assert!(self.program("cp").arg(env!("CARGO_BIN_EXE_steerline")).arg(&copy).status().unwrap().success());
        self.hand_over();
        let mut command = self.program(copy);
        self.user.apply(&mut command);
        command
    }

    /// Has the model run these commands in the default mode, with nobody to ask, and returns their results.
    #[track_caller]
    pub fn runs<const N: usize>(&self, commands: [&str; N]) -> [String; N] {
        turn(&mut self.agent(), commands.map(runs)).0
    }
}
