#!/usr/bin/env python3
"""Time `sandbar cp` to and from a local sandbox against `tar | tar`.

    copybench.py --sandbar BIN [--shape file|folder|merge]... [--megabytes N] [--files N] [--per-folder N]
                 [--rounds N] [--folder DIR] [--json]

It copies one file of random bytes, and a folder of as many bytes in 1 MB files. The merge copies many
files of 1 kB over older versions of themselves, as tar then does too. Subjects take turns within a round,
and each time is the median over rounds. Memory is the peak resident size of the copying process plus that
of the daemon. The status is 1 if a copy differs from its source, needs 64 MB, or takes more than twice the
time of `tar | tar` (a merge: 1.5 times). Linux only; it needs three times the size on disk, and 2.5 GB for the merge.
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
SMALL_FILE_BYTES = 1000
MAX_RATIOS = {"file": 2.0, "folder": 2.0, "merge": 1.5}
MAX_MEMORY_MB = 64.0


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

    def fill(self, shape: str, options: argparse.Namespace) -> None:
        """Gives the source new content."""
        source = self.work / "source"
        source.mkdir(exist_ok=True)
        if shape == "file":
            with (source / "data").open("wb") as file:
                for _ in range(options.megabytes):
                    file.write(os.urandom(MEGABYTE))
        elif shape == "folder":
            for number in range(options.megabytes):
                (source / str(number)).write_bytes(os.urandom(MEGABYTE))
        else:
            for number in range(options.files):
                path = source / str(number // options.per_folder) / str(number)
                path.parent.mkdir(exist_ok=True)
                # Without truncating, which is slow on a disk that discards.
                with path.open("r+b" if path.exists() else "wb") as small:
                    small.write(os.urandom(SMALL_FILE_BYTES))

    def prepare(self, copy: str, shape: str) -> None:
        """Leaves an empty folder for the copy, or for a merge one with every file."""
        if shape != "merge":
            (self.work / copy).mkdir()
        elif not (self.work / copy).exists():
            subprocess.run(["cp", "-r", "source", copy], cwd=self.work, check=True)

    def check(self, copy: str, is_needed_again: bool) -> None:
        subprocess.run(["diff", "-rq", "source", copy], cwd=self.work, check=True)
        if not is_needed_again:
            shutil.rmtree(self.work / copy)

    def measure(self, shape: str, options: argparse.Namespace) -> list[Result]:
        self.fill(shape, options)
        what = "data" if shape == "file" else "."
        tar_times: list[float] = []
        runs: dict[str, list[tuple[float, float]]] = {"in": [], "out": []}
        for rounds_left in reversed(range(options.rounds)):
            for copy in ("tar", "inside/copy", "back"):
                self.prepare(copy, shape)
            if shape == "merge":
                self.fill(shape, options)
            is_needed_again = shape == "merge" and rounds_left > 0
            pipe = "tar -C source -cf - . | tar -C tar -xf -"
            tar_times.append(self.timed("sh", "-c", pipe)[0])
            self.check("tar", is_needed_again)
            cp = (self.binary, "cp")
            runs["in"].append(self.timed(*cp, f"source/{what}", "bench:copy"))
            self.check("inside/copy", is_needed_again=shape == "merge")
            if shape != "merge":
                # Links free the cache for the next copy. A virtual machine is slow to use memory for the first time.
                subprocess.run(["cp", "-rl", "source", "inside/copy"], cwd=self.work, check=True)
            runs["out"].append(self.timed(*cp, f"bench:copy/{what}", "back"))
            self.check("inside/copy", is_needed_again)
            self.check("back", is_needed_again)
        shutil.rmtree(self.work / "source")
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
    parser.add_argument("--shape", action="append", choices=MAX_RATIOS, help="all, unless one is named")
    parser.add_argument("--files", type=int, default=100_000, help="in the merge")
    parser.add_argument("--per-folder", type=int, default=100, help="files in each folder of the merge")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", metavar="DIR", help="where the files go")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if min(options.megabytes, options.files, options.per_folder, options.rounds) < 1:
        parser.error("every number must be at least 1")
    with (
        tempfile.TemporaryDirectory(prefix="copybench", dir=options.folder) as work,
        tempfile.TemporaryDirectory(prefix="copybench") as home,
    ):
        bench = Bench(str(options.sandbar.resolve()), Path(work), Path(home))
        try:
            bench.sandbar("create", "local/bench", "--mount", "inside")
            results = [result for shape in options.shape or MAX_RATIOS for result in bench.measure(shape, options)]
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
    return int(any(it.ratio > MAX_RATIOS[it.shape] or it.memory_mb >= MAX_MEMORY_MB for it in results))


if __name__ == "__main__":
    sys.exit(main())
