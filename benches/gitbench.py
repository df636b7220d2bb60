#!/usr/bin/env python3
"""Time `sandbar task` against `git clone`, and `sandbar pull`, on generated repositories.

    gitbench.py --sandbar BIN [--files N]... [--commits N] [--megabytes N] [--rounds N] [--json]

Each repository has source files of about 4 kB, and each commit changes three of them. Subjects take turns, and each
time is the median over rounds. No server or daemon is running when a task begins.

    clone_s     git clone --depth 200, over file://
    task_s      from starting `sandbar task` until it has returned and its agent has started in a local sandbox
    pull_s      `sandbar pull`, after the agent has changed 20 files
    pull_kib    what the daemon read meanwhile, which is all that left the sandbox
    memory_mb   the peak resident size of the command plus that of the daemon, while a file of random bytes goes in
                and another comes out. It does not count git's own processes

The status is 1 if a task takes twice as long as a clone, if a pull from the smallest repository takes 1 s or moves
100 KiB, if a time grows faster than the files, or if memory reaches 60 MB. Linux only.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from copybench import MEGABYTE, peak_mb

LINES = 80
FILES_PER_FOLDER = 50
FILES_PER_COMMIT = 3
CHANGED_FILES = 20
CONFIG = """discover = false
[task]
preset = "agent"
[presets.agent]
launch = "sh -c 'touch ~/started; echo started; cat'"
"""
WORDS = [f"{a}_{b}" for a in ("read", "write", "parse", "open", "find", "make") for b in range(400)]


@dataclass
class Result:
    files: int
    clone_s: float
    task_s: float
    pull_s: float
    pull_kib: float


def history(files: int, commits: int) -> Iterator[bytes]:
    """The input of git fast-import."""
    chance = random.Random(1)

    def line() -> str:
        return "    " + " ".join(chance.choices(WORDS, k=5)) + ";\n"

    contents = [[line() for _ in range(LINES)] for _ in range(files)]
    for number in range(commits):
        changed = chance.sample(range(files), FILES_PER_COMMIT) if number else range(files)
        author = f"committer Bench <bench@example.com> {1_600_000_000 + 60 * number} +0000"
        yield f"commit refs/heads/main\n{author}\ndata 6\nChange\n".encode()
        for index in changed:
            contents[index][chance.randrange(LINES)] = line()
            data = "".join(contents[index])
            yield f"M 100644 inline src/{index // FILES_PER_FOLDER}/{index}.c\ndata {len(data)}\n{data}\n".encode()


class Bench:
    def __init__(self, binary: str, home: Path) -> None:
        self.binary = binary
        self.home = home
        self.repository = home / "project"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "SANDBAR_HOME": str(home / "data")}
        (home / "data").mkdir()
        (home / "data/config.toml").write_text(CONFIG)
        (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")

    def run(self, *command: str) -> str:
        return subprocess.check_output(command, env=self.env, cwd=self.repository, text=True, stderr=subprocess.STDOUT)

    def timed(self, *command: str) -> float:
        os.sync()
        began = time.perf_counter()
        self.run(*command)
        return time.perf_counter() - began

    def stop(self) -> None:
        self.run(self.binary, "server", "stop", "--yes")
        self.run(self.binary, "daemon", "stop")

    def daemon(self) -> Path:
        words = self.run(self.binary, "daemon", "status").replace(",", " ").split()
        return Path("/proc") / words[words.index("pid") + 1]

    def bytes_read(self) -> int:
        return int((self.daemon() / "io").read_text().split()[1])

    def generate(self, files: int, commits: int) -> None:
        shutil.rmtree(self.repository, ignore_errors=True)
        self.repository.mkdir()
        self.run("git", "init", "-q", "-b", "main")
        command = ["git", "fast-import", "--quiet"]
        with subprocess.Popen(command, env=self.env, cwd=self.repository, stdin=subprocess.PIPE) as importer:
            assert importer.stdin
            importer.stdin.writelines(history(files, commits))
        self.run("git", "repack", "-adfq")
        self.run("git", "reset", "-q", "--hard")
        # git reads a file again for as long as it is no older than the index, which is rare in a checkout in use.
        time.sleep(1.1)
        self.run("git", "status")

    def task(self, name: str) -> float:
        os.sync()
        began = time.perf_counter()
        self.run(self.binary, "task", "Work", "--name", name)
        while not any(self.home.glob("data/sandboxes/*/home/started")):
            if time.perf_counter() - began > 600:
                sys.exit("the agent did not start")
            time.sleep(0.002)
        return time.perf_counter() - began

    def round(self, name: str) -> tuple[float, float, float, float]:
        clone_s = self.timed("git", "clone", "-q", "--depth", "200", self.repository.as_uri(), "../clone")
        shutil.rmtree(self.home / "clone")
        task_s = self.task(name)
        # So that no rescue does the pull's work first.
        self.run(self.binary, "server", "stop", "--yes")
        change = f"for n in $(seq {CHANGED_FILES}); do echo {name} >> src/$n/$((n * {FILES_PER_FOLDER})).c; done"
        self.run(self.binary, "exec", name, "--", "sh", "-ec", change)
        before = self.bytes_read()
        pull_s = self.timed(self.binary, "pull", name)
        pull_kib = (self.bytes_read() - before) / 1024
        if len(self.run("git", "diff", "--name-only", "main", f"sandbar/{name}").split()) != CHANGED_FILES:
            sys.exit("the branch lacks the work")
        self.run(self.binary, "rm", name, "--yes")
        self.stop()
        return clone_s, task_s, pull_s, pull_kib

    def measure(self, files: int, commits: int, rounds: int) -> Result:
        self.generate(files, commits)
        figures = [self.round(f"task-{files}-{number}") for number in range(rounds)]
        return Result(files, *(statistics.median(column) for column in zip(*figures, strict=True)))

    def peak_of(self, *arguments: str) -> float:
        quiet = subprocess.DEVNULL
        child = subprocess.Popen([self.binary, *arguments], env=self.env, cwd=self.repository, stdout=quiet)
        memory = 0.0
        while child.poll() is None:
            memory = max(memory, peak_mb(Path("/proc") / str(child.pid)))
            time.sleep(0.005)
        if child.returncode != 0:
            sys.exit(f"{arguments} failed")
        return memory

    def measure_memory(self, megabytes: int) -> float:
        self.generate(FILES_PER_FOLDER, 1)
        fill = f"head -c {megabytes * MEGABYTE} /dev/urandom > "
        self.run("sh", "-c", fill + "mine")
        sending = self.peak_of("create", "local/large", "--from", ".")
        self.run(self.binary, "exec", "large", "--", "sh", "-c", fill + "theirs")
        before = self.bytes_read()
        fetching = self.peak_of("pull", "large")
        if self.bytes_read() - before < megabytes * MEGABYTE:
            sys.exit("the daemon's count misses what leaves the sandbox")
        return max(sending, fetching) + peak_mb(self.daemon())


def misses(results: list[Result], memory_mb: float) -> list[str]:
    first = results[0]
    bars = {
        "a task takes at most twice as long as a clone": all(it.task_s <= 2 * it.clone_s for it in results),
        "a pull takes under 1 s, and moves under 100 KiB": first.pull_s < 1 and first.pull_kib < 100,
        "time grows no faster than the files": all(
            max(it.task_s / first.task_s, it.pull_s / first.pull_s) <= it.files / first.files for it in results
        ),
        "memory stays under 60 MB": memory_mb < 60,
    }
    return [bar for bar, is_met in bars.items() if not is_met]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sandbar", required=True, metavar="BIN", type=Path)
    parser.add_argument("--files", type=int, action="append", help="5000 and 50000, unless one is named")
    parser.add_argument("--commits", type=int, default=20_000)
    parser.add_argument("--megabytes", type=int, default=300, help="of each large file")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    sizes = sorted(options.files or [5000, 50_000])
    if sizes[0] <= CHANGED_FILES * FILES_PER_FOLDER or min(options.commits, options.megabytes, options.rounds) < 1:
        parser.error(f"there must be over {CHANGED_FILES * FILES_PER_FOLDER} files, and at least 1 of all else")
    with tempfile.TemporaryDirectory(prefix="gitbench") as home:
        bench = Bench(str(options.sandbar.resolve()), Path(home))
        try:
            results = [bench.measure(files, options.commits, options.rounds) for files in sizes]
            memory_mb = bench.measure_memory(options.megabytes)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.cmd} failed: {error.output}")
        finally:
            bench.stop()
    if options.json:
        print(json.dumps({"repositories": [asdict(result) for result in results], "memory_mb": memory_mb}, indent=2))
    else:
        print(" files  clone_s  task_s  ratio  pull_s  pull_kib")
        for it in results:
            ratio = it.task_s / it.clone_s
            print(f"{it.files:6} {it.clone_s:8.2f} {it.task_s:7.2f} {ratio:6.2f} {it.pull_s:7.2f} {it.pull_kib:9.1f}")
        print(f"memory_mb {memory_mb:.1f}")
    missed = misses(results, memory_mb)
    for bar in missed:
        print(f"missed: {bar}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
