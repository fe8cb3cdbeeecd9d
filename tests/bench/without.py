"""Runs a program as on a kernel that lacks a feature: `without.py landlock|namespaces PROGRAM [ARGUMENT...]`."""

import ctypes
import errno
import os
import platform
import struct
import sys

# The call that each feature starts from, by architecture, and the error that it is to give.
CALLS = {
    "landlock": ({"x86_64": 444, "aarch64": 444}, errno.ENOSYS),
    "namespaces": ({"x86_64": 272, "aarch64": 97}, errno.EPERM),
}
BPF_LOAD_WORD, BPF_JUMP_IF_EQUAL, BPF_RETURN = 0x20, 0x15, 0x06
SECCOMP_RET_ERRNO, SECCOMP_RET_ALLOW = 0x0005_0000, 0x7FFF_0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2


def prctl(*arguments: int) -> None:
    padded = [ctypes.c_ulong(argument) for argument in (*arguments, 0, 0, 0)[:5]]
    if ctypes.CDLL(None, use_errno=True).prctl(*padded) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def refuse(call: int, error: int) -> None:
    """Makes a system call fail for this process and all that it starts."""
    instruction = struct.Struct("HBBI")
    instructions = [
        instruction.pack(BPF_LOAD_WORD, 0, 0, 0),
        instruction.pack(BPF_JUMP_IF_EQUAL, 0, 1, call),
        instruction.pack(BPF_RETURN, 0, 0, SECCOMP_RET_ERRNO | error),
        instruction.pack(BPF_RETURN, 0, 0, SECCOMP_RET_ALLOW),
    ]
    body = ctypes.create_string_buffer(b"".join(instructions))
    program = ctypes.create_string_buffer(struct.pack("HP", len(instructions), ctypes.addressof(body)))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))


if __name__ == "__main__":
    numbers, refusal = CALLS[sys.argv[1]]
    refuse(numbers[platform.machine()], refusal)
    os.execv(sys.argv[2], sys.argv[2:])
