"""Runs a program and notes each of its functions at the first call, in every process that it starts. x86-64 only.

Usage: tracer.py LOG PROGRAM [ARGUMENT...]. A line of the log is a process's name and a function's symbol.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

TRACEME, PEEKUSER, POKEUSER, CONT, SETOPTIONS = 0, 3, 6, 7, 0x4200
FOLLOW_ALL = 0x1E  # Forks, vforks, threads and execs.
WAIT_FOR_THREADS = 0x40000000
ADDR_NO_RANDOMIZE, LOAD_ADDRESS = 0x40000, 0x555555554000
INSTRUCTION_POINTER = 16 * 8
BREAKPOINT = 0xCC

libc = ctypes.CDLL(None)
libc.ptrace.argtypes, libc.ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


def functions(program):
    """By address: the symbol, and the offset in the file."""
    table = subprocess.run(["readelf", "-Wls", program], capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in table.splitlines()]
    shift = next(int(row[2], 16) - int(row[1], 16) for row in rows if row[:1] == ["LOAD"] and "E" in row)
    defined = (row for row in rows if row[3:4] == ["FUNC"] and row[6] != "UND")
    return {LOAD_ADDRESS + int(row[1], 16): (row[7], int(row[1], 16) - shift) for row in defined}


def trace(log, program, arguments):
    known, original, copy = functions(program), Path(program).read_bytes(), Path(f"{log}.program")
    trapped = bytearray(original)
    for _, offset in known.values():
        trapped[offset] = BREAKPOINT
    copy.write_bytes(trapped)
    copy.chmod(0o755)

    if not (first := os.fork()):
        libc.personality(ADDR_NO_RANDOMIZE)
        libc.ptrace(TRACEME, 0, 0, 0)
        os.execv(copy, [program, *arguments])
    os.waitpid(first, 0)
    libc.ptrace(SETOPTIONS, first, 0, FOLLOW_ALL)
    libc.ptrace(CONT, first, 0, 0)

    with open(log, "a", buffering=1) as calls, suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, WAIT_FOR_THREADS)
            if not os.WIFSTOPPED(status):
                continue
            cause, address = os.WSTOPSIG(status), libc.ptrace(PEEKUSER, pid, INSTRUCTION_POINTER, 0) - 1
            if cause == signal.SIGTRAP and address in known:
                symbol, offset = known[address]
                with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
                    os.pwrite(memory.fileno(), original[offset : offset + 1], address)
                libc.ptrace(POKEUSER, pid, INSTRUCTION_POINTER, address)
                print(Path(f"/proc/{pid}/cmdline").read_text().partition("\0")[0], symbol, file=calls)
            libc.ptrace(CONT, pid, 0, 0 if cause in [signal.SIGTRAP, signal.SIGSTOP] else cause)


if __name__ == "__main__":
    trace(sys.argv[1], sys.argv[2], sys.argv[3:])
