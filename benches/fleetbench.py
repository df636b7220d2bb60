#!/usr/bin/env python3
"""Time the dashboard at scale, from the outside, on a 200x50 PTY.

    fleetbench --sandbar BIN [--only fleet,panes,attach,scripts,soak] [--minutes N]

fleet   1,000 and 10,000 sandboxes over 10 Pocketenv doubles with 200 ms of latency, beside one that hangs
panes   200 local shells in tabs
attach  the first frame of 200 full panes at a new width, and the CPU time with no dashboard
scripts with 200 panes: whole runs of `screen` and `panes`, and the time from a report to `wait` and the list
soak    floods, cut links and churn, with the use of memory, descriptors, threads and tasks every minute
"""

import argparse
import base64
import contextlib
import json
import os
import re
import select
import signal
import socket
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

from panebench import SCROLLBACK, Pane, write_floods

ACCOUNTS, LATENCY = 10, 0.2
PREFIX, FOCUS_OUT = b"\x02", b"\x1b[O"
PANES = 200
SERVICES = "server", "daemon"


class Double(ThreadingHTTPServer):
    """As much of Pocketenv as listing needs. The account is the first part of the path."""

    request_queue_size = 64

    def __init__(self, rows: int, churns: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.each, self.churns, self.listings = rows // ACCOUNTS, churns, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def page(self, account: str, offset: int, limit: int) -> dict[str, object]:
        self.listings += offset == 0
        first = self.listings if self.churns else 0
        numbers = range(first + offset, first + min(offset + limit, self.each))
        return {"total": self.each, "sandboxes": [record(account, number) for number in numbers]}

    def config(self) -> str:
        claims = base64.urlsafe_b64encode(b'{"did":"did:plc:bench"}').decode().rstrip("=")
        return "".join(
            f'[accounts.{name}]\nprovider = "pocketenv"\ntoken = "e30.{claims}.x"\n'
            f'url = "http://127.0.0.1:{self.server_port}/{name}"\n'
            for name in [*(f"a{number}" for number in range(ACCOUNTS)), "hung"]
        )

    def handle_error(self, *_: object) -> None:
        """A dashboard that is killed leaves requests unanswered."""


def record(account: str, number: int) -> dict[str, object]:
    return {
        "id": f"sbx_{account}_{number:020}",
        "name": f"agent-{number * 7919 % 100_003}-{account}",
        "provider": "cloudflare",
        "status": "RUNNING" if number % 3 else "STOPPED",
        "baseSandbox": "claude-code",
        "vcpus": 2,
        "memory": 4,
        "createdAt": f"2024-01-{number % 28 + 1:02}T00:00:00Z",
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Double

    def do_GET(self) -> None:
        url = urlparse(self.path)
        account, query = url.path.split("/")[1], parse_qs(url.query)
        time.sleep(3600 if account == "hung" else LATENCY)
        answer: dict[str, object] = {"token": "terminal", "ports": []}
        if url.path.endswith("getActorSandboxes"):
            answer = self.server.page(account, int(query["offset"][0]), int(query["limit"][0]))
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Dashboard(Pane):
    def __init__(self, binary: str, work: Path, before: Callable[["Dashboard", Path], list[str]]) -> None:
        self.before = before
        super().__init__("sandbar", binary, work)

    def prepare(self, home: Path, work: Path) -> tuple[list[str], list[bytes]]:
        return [self.binary, *self.before(self, home)], [PREFIX, b"c"]

    def until(self, text: bytes, seconds: float = 30) -> float:
        """Milliseconds from launch until `text` is drawn."""
        seen = b""
        while text not in seen:
            if not select.select([self.fd], [], [], seconds)[0]:
                raise TimeoutError(f"{text!r} was never drawn")
            seen = seen[-len(text) :] + os.read(self.fd, 1 << 16)
        return (time.perf_counter() - self.launched) * 1000

    def slowest_key(self, keys: list[bytes]) -> float:
        """Milliseconds from a key to its frame, at the 95th percentile. Each of `keys` changes the screen."""
        times = []
        for key in keys:
            self.watch(None, 0.03)
            began = time.perf_counter()
            os.write(self.fd, key)
            select.select([self.fd], [], [], 5)
            times.append((time.perf_counter() - began) * 1000)
        return statistics.quantiles(times, n=20)[-1]

    def quit(self) -> None:
        os.write(self.fd, PREFIX + b"d")
        with contextlib.suppress(OSError):  # Reading fails once the terminal has no other end.
            while self.child.poll() is None:
                self.watch(None, 0.01)
        self.child.wait()
        os.close(self.fd)

    def count(self, entries: str) -> int:
        return sum(len(list(process.glob(f"{entries}/*"))) for process in self.processes())

    def tasks(self) -> int:
        """Those of the server and the daemon, which each log their count when asked."""
        for name in SERVICES:
            os.kill(int(re.findall(rb"pid (\d+)", self.run(name, "status").stdout)[0]), signal.SIGURG)
        self.watch(None, 0.5)
        logs = [Path(self.folder.name, "logs", f"{name}.log").read_text() for name in SERVICES]
        return sum(int(re.findall(r"(\d+) tasks", log)[-1]) for log in logs)


def configure(home: Path, accounts: str) -> None:
    (home / "config.toml").write_text(f'discover = false\n[keys]\nprefix = "ctrl-b"\n{accounts}')


def fleet_of(rows: int, binary: str, work: Path) -> dict[str, float]:
    double, state = Double(rows), dict[str, bytes]()

    def before(_: Dashboard, home: Path) -> list[str]:
        configure(home, double.config())
        (home / "state").mkdir()
        for name, content in state.items():
            (home / "state" / name).write_bytes(content)
        return []

    with Dashboard(binary, work, before) as dashboard:
        figures = {"first_frame_ms": dashboard.until(b"sandboxes"), "first_rows_ms": dashboard.until(b"agent-")}
        saved = Path(dashboard.folder.name, "state")
        while len(list(saved.glob("list-*.json"))) < ACCOUNTS:
            dashboard.watch(None, 0.01)
        figures["all_rows_ms"] = (time.perf_counter() - dashboard.launched) * 1000
        figures["cpu_to_load_ms"] = dashboard.cpu_seconds() * 1000
        figures["key_ms"] = dashboard.slowest_key([b"j", b"j", b"G", b"k", b"g"] * 20)
        figures["sort_ms"] = dashboard.slowest_key([b"S", b"R"] * 20)
        figures["filter_ms"] = dashboard.slowest_key([b"/", b"a", b"g", b" ", b"1", b"2", b"\x1b[27u"] * 15)
        for figure, keys in ("listings_in_60s", b""), ("listings_unwatched", FOCUS_OUT):
            os.write(dashboard.fd, keys)
            listings = double.listings
            dashboard.watch(None, 60)
            figures[figure] = (double.listings - listings) / ACCOUNTS
        figures["memory_mb"] = dashboard.memory_mb()
        state = {file.name: file.read_bytes() for file in saved.glob("list-*.json")}
    with Dashboard(binary, work, before) as dashboard:
        figures["cached_rows_ms"] = dashboard.until(b"agent-")
    double.shutdown()
    return figures


def fleet(binary: str, work: Path, _minutes: int) -> None:
    small, large = fleet_of(1_000, binary, work), fleet_of(10_000, binary, work)
    print(f"{'':20}{'1,000':>10}{'10,000':>10}")
    for figure in small:
        print(f"{figure:20}{small[figure]:10.1f}{large[figure]:10.1f}")


def with_sandbox(accounts: str, work: Path) -> Callable[[Dashboard, Path], list[str]]:
    def before(dashboard: Dashboard, home: Path) -> list[str]:
        configure(home, accounts)
        dashboard.run("create", "local/bench", "--mount", str(work)).check_returncode()
        return ["open", "local/bench"]

    return before


def panes(binary: str, work: Path, _minutes: int) -> None:
    with Dashboard(binary, work, with_sandbox("", work)) as dashboard:
        dashboard.await_shell()
        began = time.perf_counter()
        for _ in range(PANES - 1):
            dashboard.command(":", before=PREFIX + b"c")
        print(f"{PANES} panes: opened in {time.perf_counter() - began:.1f} s, ", end="")
        print(f"echo {statistics.median(dashboard.echo_times(40)):.2f} ms, {dashboard.memory_mb():.0f} MB")


def attach(binary: str, work: Path, _minutes: int) -> None:
    write_floods(work)
    with Dashboard(binary, work, with_sandbox("", work)) as dashboard:
        dashboard.await_shell()
        for number in range(PANES):
            dashboard.command(f"head -n {SCROLLBACK} color.txt", before=PREFIX + b"c" if number else b"")
        letter, line = dashboard.marked(":")
        os.write(dashboard.fd, line)
        times = []
        for columns in 120, 200, 90, 160, 200:
            dashboard.watch(None, 2)
            dashboard.quit()
            dashboard.launch([binary], work, columns)
            times.append(dashboard.until(letter.encode()))
        dashboard.watch(None, 2)
        dashboard.quit()
        time.sleep(15)  # A thread that ends takes its CPU time with it, and spare ones last 10 s.
        before = dashboard.cpu_seconds()
        time.sleep(20)
        idle = (dashboard.cpu_seconds() - before) * 1000
        print(f"{PANES} full panes: drawn at a new width in {statistics.median(times):.0f} ms, ", end="")
        print(f"at worst {max(times):.0f} ms; {idle:.2f} ms of CPU in 20 s with no dashboard")
        dashboard.launch([binary], work, 200)
        if max(times) >= 100 or abs(idle) >= 1:
            raise SystemExit("attaching must take under 100 ms, and an idle server no CPU")


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def scripts(binary: str, work: Path, _minutes: int) -> None:
    write_floods(work)
    os.mkfifo(work / "reports")
    with Dashboard(binary, work, with_sandbox("", work)) as dashboard:
        dashboard.await_shell()
        for number in range(PANES):
            dashboard.command("head -n 1000 color.txt", before=PREFIX + b"c" if number else b"")
        os.write(dashboard.fd, b"cat reports\r" + PREFIX + b"0")
        dashboard.watch(None, 4)
        figures = {
            "screen": [milliseconds(lambda: dashboard.run("screen", "%100").check_returncode()) for _ in range(60)],
            "panes": [milliseconds(lambda: dashboard.run("panes", "--json").check_returncode()) for _ in range(60)],
            "wait": [],
            "list": [],
        }
        with open(work / "reports", "wb", buffering=0) as reports, ThreadPoolExecutor() as pool:
            for _ in range(40):
                reports.write(b"\x1b]7501;state=working\x07")
                dashboard.watch(None, 0.2)
                waiting = pool.submit(dashboard.run, "wait", f"%{PANES}")
                dashboard.watch(None, 0.2)
                began = time.perf_counter()
                reports.write(b"\x1b]7501;state=blocked\x07")
                dashboard.until("◆".encode())
                figures["list"].append((time.perf_counter() - began) * 1000)
                if waiting.result().stdout != b"%%%d waiting\n" % PANES:
                    raise SystemExit("wait did not see the report")
                figures["wait"].append((time.perf_counter() - began) * 1000)
    slowest = {name: statistics.quantiles(times, n=20)[-1] for name, times in figures.items()}
    for name, times in figures.items():
        print(f"{name:8}median {statistics.median(times):5.1f} ms, 95th percentile {slowest[name]:5.1f} ms")
    if max(slowest["screen"], slowest["panes"]) >= 20 or max(slowest["wait"], slowest["list"]) >= 100:
        raise SystemExit("reading must take under 20 ms, and a report must arrive within 100 ms")


@contextlib.contextmanager
def cuttable(path: Path) -> Iterator[Callable[[], None]]:
    """Takes the place of a Unix socket, and yields a function that cuts every connection to it."""
    real, links, listener = path.with_suffix(".real"), list[socket.socket](), socket.socket(socket.AF_UNIX)
    path.rename(real)
    listener.bind(str(path))
    listener.listen()

    def copy(source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
        hang_up(target)

    def hang_up(link: socket.socket) -> None:
        with contextlib.suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)

    def accept() -> None:
        while True:
            client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
            server.connect(str(real))
            links.extend((client, server))
            for ends in (client, server), (server, client):
                threading.Thread(target=copy, args=ends, daemon=True).start()

    def cut() -> None:
        while links:
            hang_up(links.pop())

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield cut
    finally:
        real.replace(path)


def soak(binary: str, work: Path, minutes: int) -> None:
    write_floods(work)
    double = Double(1_000, churns=True)
    with Dashboard(binary, work, with_sandbox(double.config(), work)) as dashboard:
        dashboard.await_shell()
        for _ in range(4):
            os.write(dashboard.fd, b"while head -c 2000000 color.txt; do sleep 0.5; done\r")
            dashboard.new_tab()
        print(f"{'minute':>8}{'rounds':>8}{'MB':>8}{'fds':>8}{'threads':>8}{'tasks':>8}")
        with cuttable(Path(dashboard.folder.name, "run/daemon.sock")) as cut:
            began, rounds = time.perf_counter(), 0
            for minute in range(1, minutes + 1):
                while time.perf_counter() - began < minute * 60:
                    rounds += 1
                    dashboard.run("create", "local/churn").check_returncode()
                    os.write(dashboard.fd, PREFIX + b"5")
                    dashboard.command("head -n 5000 color.txt", before=PREFIX + b"c")
                    os.write(dashboard.fd, PREFIX + b"x" + PREFIX + b"0r")
                    dashboard.watch(None, 1)
                    cut()
                    dashboard.run("rm", "local/churn", "--yes").check_returncode()
                    os.write(dashboard.fd, PREFIX + b"1")
                    dashboard.watch(None, 11)
                use = f"{dashboard.memory_mb():8.1f}{dashboard.count('fd'):8}{dashboard.count('task'):8}"
                print(f"{minute:8}{rounds:8}{use}{dashboard.tasks():8}", flush=True)


def main() -> None:
    suites = {suite.__name__: suite for suite in (fleet, panes, attach, scripts, soak)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sandbar", metavar="BIN", type=os.path.abspath, required=True)
    parser.add_argument("--only", default=",".join(suites), help="any of: " + ", ".join(suites))
    parser.add_argument("--minutes", type=int, default=10, help="how long the soak lasts")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fbwork") as work:
        for suite in args.only.split(","):
            suites[suite](args.sandbar, Path(work), args.minutes)


if __name__ == "__main__":
    main()
