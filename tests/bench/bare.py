"""What the machine itself takes from a key to a closed connection, with no agent between them."""

import os
import socket
import subprocess
import time
from time import perf_counter

from .errors import DEADLINE_SECS, require
from .running import milliseconds

SCRIPT = "echo; read -rsn1; exec >&-; read -r"


def key_to_close():
    master, slave = os.openpty()
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as near:
        far, _ = listener.accept()
        shell = subprocess.Popen(["bash", "-c", SCRIPT], stdin=slave, stdout=near, env={"PATH": os.environ["PATH"]})
    try:
        far.settimeout(DEADLINE_SECS)
        require(far.recv(1), "the shell did not start")
        time.sleep(0.01)  # As long as an agent is left idle.
        typed = perf_counter()
        os.write(master, b"x")
        rest, closed = far.recv(1), perf_counter()
        require(not rest and shell.poll() is None, "the shell did not close the connection on the key")
        return milliseconds(typed, closed)
    finally:
        shell.kill()
        shell.wait()
        far.close()
        os.close(master)
        os.close(slave)
