"""Logs in through a real OpenSSH server, which has throw-away keys and reads none of the machine's config."""

import os
import shlex
import subprocess
from pathlib import Path

from ..bench.errors import require
from .machine import HOME, ROOT

SSHD = Path("/usr/sbin/sshd")
KEYS = ROOT / "keys"
CONFIG = f"""
HostKey {KEYS}/host
AuthorizedKeysFile {KEYS}/user.pub
AuthenticationMethods publickey
StrictModes no
UsePAM no
PermitUserRC no
DisableForwarding yes
SetEnv HOME={HOME}
"""
OPTIONS = [
    # Each login gets a server of its own, which talks through pipes and so needs no port.
    f"ProxyCommand={SSHD} -i -f {KEYS}/sshd_config -E {KEYS}/log",
    f"UserKnownHostsFile={KEYS}/known_hosts",
    "GlobalKnownHostsFile=none",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "BatchMode=yes",
]


def set_up() -> None:
    require(SSHD.exists(), "install openssh-server")
    if os.geteuid() == 0:
        # Debian's sshd confines itself there. Its service makes the folder, and a container may lack it.
        Path("/run/sshd").mkdir(exist_ok=True)
    KEYS.mkdir()
    for name in ["host", "user"]:
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEYS / name], check=True)
    (KEYS / "known_hosts").write_text(f"localhost {(KEYS / 'host.pub').read_text()}")
    (KEYS / "sshd_config").write_text(CONFIG)


def remotely(folder: Path, command: list[str]) -> list[str]:
    """Gives the command line that runs `command` in a login with a terminal."""
    script = f"cd {shlex.quote(str(folder))} && exec {shlex.join(command)}"
    options = [f"-o{option}" for option in OPTIONS]
    return ["ssh", "-F", "none", "-tt", "-i", str(KEYS / "user"), *options, "localhost", script]
