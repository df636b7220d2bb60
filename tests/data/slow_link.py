#!/usr/bin/env python3
"""Run a command on a terminal of its own, behind a link that keeps order but takes time.

    slow_link.py ROUND_TRIP_MS COMMAND...

Each way takes half of the round trip, give or take a tenth. Nothing passes while a file named `stall` exists.
"""

import contextlib
import os
import pty
import queue
import random
import sys
import termios
import threading
import time
import tty


def carry(source: int, target: int, seconds: float) -> None:
    pieces: queue.Queue[tuple[float, bytes]] = queue.Queue()

    def deliver() -> None:
        while True:
            due, piece = pieces.get()
            time.sleep(max(0, due - time.monotonic()))
            while os.path.exists("stall"):
                time.sleep(0.01)
            while piece:
                piece = piece[os.write(target, piece) :]

    threading.Thread(target=deliver, daemon=True).start()
    with contextlib.suppress(OSError):
        while piece := os.read(source, 1 << 16):
            pieces.put((time.monotonic() + seconds * random.uniform(0.9, 1.1), piece))


def main() -> None:
    one_way, size = float(sys.argv[1]) / 2000, termios.tcgetwinsize(0)
    child, terminal = pty.fork()
    if child == 0:
        termios.tcsetwinsize(0, size)
        os.execvp(sys.argv[2], sys.argv[2:])
    modes = termios.tcgetattr(0)
    tty.setraw(0)
    threading.Thread(target=carry, args=(0, terminal, one_way), daemon=True).start()
    carry(terminal, 1, one_way)
    termios.tcsetattr(0, termios.TCSANOW, modes)


if __name__ == "__main__":
    main()
