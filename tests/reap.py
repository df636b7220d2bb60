#!/usr/bin/env python3
"""Runs a command, and then names and kills every process that it has left behind.

A test ends what it starts. This catches one that was killed or has a leak, so that a run never leaves a daemon running.
"""

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{os.getpid()}\n" in status.read_text(errors="replace"):
                found.append(int(status.parent.name))
    return found


def main(command: list[str]) -> int:
    if sys.platform != "linux":
        os.execvp(command[0], command)
    # Orphans, even those that have left their session, now become children of this process.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    started = os.posix_spawnp(command[0], command, os.environ, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
    # Ctrl-C reaches the command too, and what that leaves has to be cleaned up most of all.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pid, status = os.wait()
    while pid != started:
        pid, status = os.wait()

    while leftovers := children():
        for pid in leftovers:
            arguments = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
            if arguments:
                print(f"left behind, and now killed: {pid} {arguments[:200]}", file=sys.stderr)
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
