#!/usr/bin/env python3
"""Time `sandbar cp` to and from a local sandbox against `tar | tar`.

    copybench.py --sandbar BIN [--megabytes N] [--rounds N] [--folder DIR] [--json]

It copies one file of random bytes, and a folder of as many bytes in 1 MB files. Subjects take turns
within a round, and each time is the median over rounds. Memory is the peak resident size of the
copying process plus that of the daemon. The status is 1 if a copy differs from its source, takes more
than twice the time of `tar | tar`, or needs 64 MB. Linux only; it needs three times the size on disk.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

MEGABYTE = 1_000_000
MAX_RATIO, MAX_MEMORY_MB = 2.0, 64.0


@dataclass
class Result:
    shape: str
    direction: str
    seconds: float
    tar_seconds: float
    ratio: float
    memory_mb: float


def peak_mb(process: Path) -> float:
    try:
        lines = (process / "status").read_text().splitlines()
    except OSError:
        return 0
    peaks = [int(line.split()[1]) for line in lines if line.startswith("VmHWM:")]
    return sum(peaks) * 1024 / MEGABYTE


class Bench:
    """A private sandbar with one sandbox, which has the folder `inside` mounted."""

    def __init__(self, binary: str, work: Path, home: Path) -> None:
        self.binary, self.work = binary, work
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "SANDBAR_HOME": str(home),
        }
        (home / "config.toml").write_text("discover = false\n")
        (work / "inside").mkdir()

    def sandbar(self, *arguments: str) -> str:
        command = [self.binary, *arguments]
        return subprocess.check_output(command, env=self.env, cwd=self.work, text=True)

    def daemon(self) -> Path:
        words = self.sandbar("daemon", "status").replace(",", " ").split()
        return Path("/proc") / words[words.index("pid") + 1]

    def timed(self, *command: str) -> tuple[float, float]:
        """Returns the seconds that a command takes, and its peak memory in MB."""
        os.sync()
        began, memory = time.perf_counter(), 0.0
        child = subprocess.Popen(command, env=self.env, cwd=self.work)
        # The kernel's own figure for a child would count this interpreter, from before the exec.
        while child.poll() is None:
            memory = max(memory, peak_mb(Path("/proc") / str(child.pid)))
            time.sleep(0.005)
        if child.returncode != 0:
            sys.exit(f"{command} failed")
        return time.perf_counter() - began, memory

    def discard(self, copy: str) -> None:
        """Checks a copy against its source, and deletes it."""
        subprocess.run(["diff", "-rq", "source", copy], cwd=self.work, check=True)
        shutil.rmtree(self.work / copy)

    def measure(self, shape: str, megabytes: int, rounds: int) -> list[Result]:
        source = self.work / "source"
        source.mkdir()
        for number in range(megabytes):
            name = "data" if shape == "file" else str(number)
            with (source / name).open("ab") as file:
                file.write(os.urandom(MEGABYTE))
        what = "data" if shape == "file" else "."
        tar_times: list[float] = []
        runs: dict[str, list[tuple[float, float]]] = {"in": [], "out": []}
        for _ in range(rounds):
            (self.work / "tar").mkdir()
            pipe = "tar -C source -cf - . | tar -C tar -xf -"
            tar_times.append(self.timed("sh", "-c", pipe)[0])
            self.discard("tar")
            (self.work / "inside/copy").mkdir()
            (self.work / "back").mkdir()
            cp = (self.binary, "cp")
            runs["in"].append(self.timed(*cp, f"source/{what}", "bench:copy"))
            runs["out"].append(self.timed(*cp, f"bench:copy/{what}", "back"))
            self.discard("inside/copy")
            self.discard("back")
        shutil.rmtree(source)
        tar, daemon_mb = statistics.median(tar_times), peak_mb(self.daemon())
        if daemon_mb == 0:
            sys.exit("cannot read the daemon's memory")
        results = []
        for direction, measured in runs.items():
            seconds = statistics.median(seconds for seconds, _ in measured)
            memory = daemon_mb + max(memory for _, memory in measured)
            results.append(Result(shape, direction, seconds, tar, seconds / tar, memory))
        return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sandbar", required=True, metavar="BIN", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", metavar="DIR", help="where the files go")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if min(options.megabytes, options.rounds) < 1:
        parser.error("--megabytes and --rounds must be at least 1")
    with (
        tempfile.TemporaryDirectory(prefix="copybench", dir=options.folder) as work,
        tempfile.TemporaryDirectory(prefix="copybench") as home,
    ):
        bench = Bench(str(options.sandbar.resolve()), Path(work), Path(home))
        try:
            bench.sandbar("create", "local/bench", "--mount", "inside")
            results = [
                result
                for shape in ("file", "folder")
                for result in bench.measure(shape, options.megabytes, options.rounds)
            ]
        finally:
            bench.sandbar("daemon", "stop")
    if options.json:
        print(json.dumps([asdict(result) for result in results], indent=2))
    else:
        print("copy        seconds  tar | tar  ratio  memory_mb")
        for it in results:
            print(
                f"{it.shape + ' ' + it.direction:10} {it.seconds:8.2f} {it.tar_seconds:10.2f}"
                f" {it.ratio:6.2f} {it.memory_mb:10.1f}"
            )
    return int(any(it.ratio > MAX_RATIO or it.memory_mb >= MAX_MEMORY_MB for it in results))


if __name__ == "__main__":
    sys.exit(main())
