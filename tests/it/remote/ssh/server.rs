//! An OpenSSH server of the test's own: on loopback, with throw-away keys, and reading none of the machine's config.

use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use crate::support::scratch::{Scratch, eventually};
use crate::support::terminal::Terminal;

pub const SHELL_PROMPT: &str = "remote$ ";
const SSHD: &str = "/usr/sbin/sshd";
/// Where Debian's sshd confines itself when it is root. Its service makes the folder; a container may lack it.
const JAIL: &str = "/run/sshd";

/// Each connection gets an `sshd -i`, so the port is ours from the start and a login's end can be waited for.
pub struct Sshd {
    pub port: u16,
    keys: Arc<Scratch>,
    logins: Arc<Mutex<Vec<Child>>>,
}

impl Sshd {
    pub fn start() -> Self {
        assert!(Path::new(SSHD).exists(), "install openssh-server");
        if rustix::process::geteuid().is_root() {
            std::fs::create_dir_all(JAIL).unwrap();
        }
        let keys = Arc::new(Scratch::new());
        for name in ["host", "user"] {
            let made = keys.program("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", name]).status();
            assert!(made.unwrap().success());
        }
        let folder = keys.project().display().to_string();
        keys.write("known_hosts", format!("test {}", keys.read("host.pub")));
        keys.write(
            "sshd_config",
            format!(
                "HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\n\
                 AuthenticationMethods publickey\nPermitUserRC no\nDisableForwarding yes\nSetEnv HOME={folder}\n"
            ),
        );

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let sshd = Self { port: listener.local_addr().unwrap().port(), keys: keys.clone(), logins: Arc::default() };
        let (keys, logins) = (Arc::downgrade(&keys), sshd.logins.clone());
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let Some(keys) = keys.upgrade() else { return };
                logins.lock().unwrap().push(serve(&keys, &connection));
            }
        });
        sshd
    }

    /// An interactive shell in the project of `scratch`, with its home, and steerline on the path.
    pub fn log_in(&self, port: u16, scratch: &Arc<Scratch>) -> Terminal {
        let binaries = Path::new(env!("CARGO_BIN_EXE_steerline")).parent().unwrap().display();
        let (home, project, keys) = (scratch.home(), scratch.project(), self.keys.project());
        let (home, project, keys) = (home.display(), project.display(), keys.display());
        let shell = format!(
            "cd '{project}' && exec env -i HOME='{home}' PATH='{binaries}':/usr/bin:/bin LANG=C.UTF-8 TERM=$TERM \
             SSH_TTY=$SSH_TTY PS1='{SHELL_PROMPT}' bash --norc --noprofile"
        );
        let ssh = format!(
            "exec ssh -F none -tt -p {port} -i '{keys}/user' -o IdentitiesOnly=yes -o IdentityAgent=none \
             -o BatchMode=yes -o HostKeyAlias=test -o UserKnownHostsFile='{keys}/known_hosts' \
             -o GlobalKnownHostsFile=none 127.0.0.1 \"$LOGIN\""
        );
        let mut terminal = Terminal::setup().scratch(scratch).env("LOGIN", shell).in_shell(&ssh).spawn();
        terminal.wait_for_row(SHELL_PROMPT);
        terminal
    }

    pub fn wait_for_no_logins(&self) {
        assert!(eventually(|| self.logins.lock().unwrap().iter_mut().all(|login| login.try_wait().unwrap().is_some())));
    }
}

fn serve(keys: &Scratch, connection: &TcpStream) -> Child {
    connection.set_nodelay(true).unwrap();
    let end = || Stdio::from(OwnedFd::from(connection.try_clone().unwrap()));
    let mut command = keys.program(SSHD);
    command.arg("-i").arg("-f").arg(keys.path("sshd_config")).arg("-E").arg(keys.path("sshd.log"));
    command.stdin(end()).stdout(end()).spawn().unwrap()
}

impl Drop for Sshd {
    fn drop(&mut self) {
        for login in self.logins.lock().unwrap().iter_mut() {
            let _ = (login.kill(), login.wait());
        }
        if std::thread::panicking() {
            println!("sshd's log:\n{}", std::fs::read_to_string(self.keys.path("sshd.log")).unwrap_or_default());
        }
    }
}
