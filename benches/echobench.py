#!/usr/bin/env python3
"""Time predicted echo, typing into bash behind a link that delays both ways, with jitter.

    echobench.py --sandbar BIN

Keys are typed 80 to 150 ms apart. For each round trip:

    key_ms   from a key until it is drawn, the median of a line of 60
    early    the share of those keys that are drawn in under half of the round trip
    secret   characters of a password in any byte for the terminal: at `read -s`, masked, typed ahead, and in a stall
    wrong    keys that are drawn ahead of an echo in vim's normal mode, in less, and in a menu that reads single keys

The status is 1 if at 200 ms a key takes 10 ms or no more than 90% are early, or if anything secret or wrong is drawn.
"""

import argparse
import os
import random
import re
import select
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from panebench import Pane

ROUND_TRIPS = 0, 70, 200, 500
# Letters that appear nowhere else, so that each can be recognised in the terminal's bytes.
LINE = "".join(chr(code) for code in range(0x1E00, 0x1E3C))
SECRET = "".join(chr(code) for code in range(0x3B1, 0x3BB))
PROGRAMS = {
    "hidden": "stty -echo; read -r a; stty echo",
    "masked": 'stty -echo; while read -rn1 a && [ -n "$a" ]; do printf "*"; done; stty echo',
    "menu": 'stty -echo; while read -rn1 a && [ "$a" != q ]; do printf "\\ritem $((n += 1))"; done; stty echo',
}
UNDERLINED = re.compile(rb"\x1b\[0;(?:\d;)*4[;\d]*m[^\x1b]")


class Typist:
    def __init__(self, pane: Pane) -> None:
        self.pane, self.written = pane, b""
        self.typed_at: dict[str, float] = {}
        self.drawn_at: dict[str, float] = {}

    def wait(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0 and select.select([self.pane.fd], [], [], left)[0]:
            self.written += self.pane.read()
            now = time.perf_counter()
            for key in self.typed_at.keys() - self.drawn_at.keys():
                if key.encode() in self.written:
                    self.drawn_at[key] = now

    def type(self, keys: str) -> None:
        for key in keys:
            self.typed_at[key] = time.perf_counter()
            os.write(self.pane.fd, key.encode())
            self.wait(random.uniform(0.08, 0.15))


def time_a_line(pane: Pane, round_trip: int) -> tuple[float, float]:
    typist = Typist(pane)
    typist.type(LINE + "\x15")
    typist.wait(1)
    times = [(typist.drawn_at[key] - typist.typed_at[key]) * 1000 for key in LINE]
    return statistics.median(times), sum(each < round_trip / 2 for each in times) / len(times)


def count_secrets(pane: Pane, stall: Path) -> int:
    typist = Typist(pane)
    for program in "hidden", "masked":
        typist.type(f"bash {program}\r")
        typist.wait(1)
        typist.type(SECRET + "\r")
        typist.wait(1)
    # bash turns the echo off within the pause between two keys, so the secret can follow long before the prompt shows.
    typist.type(f"read -s a\r{SECRET}\r")
    typist.wait(1)
    typist.type("read -s a\r")
    typist.wait(1)
    stall.touch()
    typist.type(SECRET[:5])
    stall.unlink()
    typist.type(SECRET[5:] + "\r")
    typist.wait(1)
    return sum(key.encode() in typist.written for key in SECRET)


def count_wrong(pane: Pane) -> int:
    count = 0
    for command, keys, leave in [
        ("vim.tiny -u NONE letters", "lllljjwwbbhhkk", "ZQ"),
        ("less letters", "jjjkkkffbb", "q"),
        ("bash menu", "1234jjkk", "q"),
    ]:
        pane.command(":")
        os.write(pane.fd, f"{command}\r".encode())
        pane.watch(None, 1.5)
        typist = Typist(pane)
        typist.type(keys + leave)
        typist.wait(1)
        count += len(UNDERLINED.findall(typist.written))
    return count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sandbar", metavar="BIN", type=os.path.abspath, required=True)
    binary = parser.parse_args().sandbar
    random.seed(1)
    has_missed = False
    print(f"{'round trip':>10}{'key_ms':>10}{'early':>10}{'secret':>10}{'wrong':>10}")
    for round_trip in ROUND_TRIPS:
        with tempfile.TemporaryDirectory(prefix="eb") as folder, Pane("sandbar", binary, Path(folder)) as pane:
            work = Path(folder)
            shutil.copy(Path(__file__).resolve().parents[1] / "tests/data/slow_link.py", work)
            for name, text in (PROGRAMS | {"letters": "llll www jjj\n" * 200}).items():
                (work / name).write_text(text)
            pane.await_shell()
            os.write(pane.fd, f"LANG=C.UTF-8 python3 slow_link.py {round_trip} bash --norc\r".encode())
            pane.watch(None, 2)
            key_ms, early = time_a_line(pane, round_trip)
            secret, wrong = count_secrets(pane, work / "stall"), count_wrong(pane)
        print(f"{round_trip:>10}{key_ms:>10.2f}{early:>10.0%}{secret:>10}{wrong:>10}", flush=True)
        has_missed |= secret + wrong > 0 or (round_trip == 200 and (key_ms >= 10 or early <= 0.9))
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
