#!/usr/bin/env python3
"""Time a cached preset, the broker, and SSH, each against what it is compared with.

    setupbench.py --sandbar BIN [--megabytes N] [--rounds N] [--json]

    second_s        `create --preset` once the preset's install of 500 MB is cached, with no daemon running
    second_mb       what that sandbox adds to sandbar's data folder
    broker_ms       how much later the first byte of an answer comes through the broker than straight from a server
                    on loopback. One client, in a sandbox on this machine's network, takes turns; medians of 500
    broker_held_ms  the same for the second event of a stream, which the server sends 20 ms after the first
    ssh_s, sshd_s   200 MB from `ssh HOST cat FILE`, through sandbar and through OpenSSH's server on loopback
    ssh_up_s, sshd_up_s   the same into `ssh HOST wc -c`

Subjects take turns, and each time is the median over rounds. The status is 1 if the second sandbox takes 1 s or
20 MB, if the broker adds 2 ms, or if SSH takes more than 1.5 times as long as OpenSSH. Linux only.
"""

import argparse
import getpass
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CONFIG = """discover = false
[presets.large]
install = 'for n in $(seq 500); do head -c 1000000 /dev/urandom > "$SANDBAR_PREFIX/$n"; done'
[secrets.model]
url = "{url}"
token = "made-up-key-for-a-benchmark"
env = "MODEL_KEY"
url_env = "MODEL_URL"
"""
CLIENT = """
import http.client, json, os, statistics, sys, time, urllib.parse
urls = [urllib.parse.urlsplit(url) for url in (sys.argv[1], os.environ["MODEL_URL"])]
connections = [http.client.HTTPConnection(url.netloc) for url in urls]
times = [[], []]
for _ in range(500):
    for url, connection, taken in zip(urls, connections, times):
        began = time.perf_counter()
        connection.request("POST", url.path + "/stream")
        answer = connection.getresponse()
        answer.read(9)
        first = time.perf_counter()
        answer.read()
        taken.append((first - began, time.perf_counter() - began))
print(json.dumps([[statistics.median(column) * 1000 for column in zip(*taken)] for taken in times]))
"""


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        event = b"9\r\ndata: 1\n\n\r\n"
        self.wfile.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n" + event)
        time.sleep(0.02)
        self.wfile.write(event + b"0\r\n\r\n")


class User:
    def __init__(self, binary: Path, root: Path) -> None:
        self.binary = str(binary.resolve())
        self.root = root
        self.data = root / "sandbar"
        self.env = {"HOME": str(root / "home"), "SANDBAR_HOME": str(self.data), "PATH": "/usr/bin:/bin"}
        self.data.mkdir()
        (root / "home").mkdir()

    def run(self, *words: str) -> str:
        return subprocess.check_output(words, env=self.env, text=True, stderr=subprocess.DEVNULL)

    def sandbar(self, *arguments: str) -> str:
        return self.run(self.binary, *arguments)

    def disk_mb(self) -> float:
        return int(self.run("du", "-sk", "--exclude=init", str(self.data)).split()[0]) / 1000


def cached_preset(user: User, rounds: int) -> dict[str, float]:
    user.sandbar("create", "local/first", "--preset", "large")
    before = user.disk_mb()
    times = []
    for _ in range(rounds):
        user.sandbar("daemon", "stop")
        began = time.perf_counter()
        name = user.sandbar("create", "local", "--preset", "large").strip()
        times.append(time.perf_counter() - began)
        user.sandbar("exec", name, "--", "test", "-s", "/opt/sandbar/500")
    return {"second_s": statistics.median(times), "second_mb": (user.disk_mb() - before) / rounds}


def broker(user: User, url: str) -> dict[str, float]:
    user.sandbar("create", "local/client", "--secret", "model", "--network", "host")
    direct, brokered = json.loads(user.sandbar("exec", "client", "--", "python3", "-c", CLIENT, url))
    return {"broker_ms": brokered[0] - direct[0], "broker_held_ms": brokered[1] - direct[1]}


def start_sshd(user: User) -> tuple[subprocess.Popen[bytes], str]:
    """Also returns the client's settings for it."""
    key = user.root / "key"
    user.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={key}.pub", "StrictModes=no", "PidFile=none"]
    settings += [f"SetEnv=HOME={user.env['HOME']}", "PermitUserRC=no"]
    program = shutil.which("sshd", path="/usr/sbin:/usr/bin") or sys.exit("sshd is not installed")
    command = [program, "-De", "-f", "/dev/null", "-h", str(key), *(f"-o{setting}" for setting in settings)]
    sshd = subprocess.Popen(command, stderr=subprocess.PIPE)
    if not sshd.stderr or b"listening" not in sshd.stderr.readline():
        sys.exit("sshd did not start")
    # The same cipher as through sandbar, which is faster than OpenSSH's default.
    lines = ["Host sshd", "HostName 127.0.0.1", f"Port {port}", f"User {getpass.getuser()}", f"IdentityFile {key}"]
    lines += ["StrictHostKeyChecking no", "UserKnownHostsFile /dev/null", "LogLevel ERROR"]
    return sshd, "\n".join([*lines, "Ciphers aes256-gcm@openssh.com"])


def ssh(user: User, megabytes: int, rounds: int) -> dict[str, float]:
    folder = user.root / "shared"
    folder.mkdir()
    file = folder / "file"
    file.write_bytes(os.urandom(1_000_000) * megabytes)
    user.sandbar("create", "local/host", "--share", str(folder))
    sshd, settings = start_sshd(user)
    config = user.root / "ssh_config"
    config.write_text(f"{user.sandbar('ssh-config')}\n{settings}\n")
    times: dict[str, list[float]] = {}
    try:
        for _ in range(rounds):
            for subject, host in (("ssh", "host.sandbar"), ("sshd", "sshd")):
                client = f"ssh -F {config} {host}"
                lines = {"s": f"{client} -n cat {file} | wc -c", "up_s": f"{client} wc -c < {file}"}
                for figure, line in lines.items():
                    began = time.perf_counter()
                    if int(user.run("sh", "-c", line)) != file.stat().st_size:
                        sys.exit(f"{line} lost bytes")
                    times.setdefault(f"{subject}_{figure}", []).append(time.perf_counter() - began)
    finally:
        sshd.terminate()
    return {figure: statistics.median(taken) for figure, taken in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sandbar", required=True, metavar="BIN", type=Path)
    parser.add_argument("--megabytes", type=int, default=200, help="to send over SSH")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{model.server_port}"
    with tempfile.TemporaryDirectory(prefix="setupbench-", dir="/tmp") as root:
        user = User(options.sandbar, Path(root))
        (user.data / "config.toml").write_text(CONFIG.format(url=url))
        try:
            figures = cached_preset(user, options.rounds) | broker(user, url)
            figures |= ssh(user, options.megabytes, options.rounds)
        finally:
            user.sandbar("daemon", "stop")
    print(json.dumps(figures) if options.json else "\n".join(f"{name:16}{it:8.3f}" for name, it in figures.items()))
    limits = {"second_s": 1, "second_mb": 20, "broker_ms": 2, "broker_held_ms": 2}
    limits_of_ssh = {"ssh_s": 1.5 * figures["sshd_s"], "ssh_up_s": 1.5 * figures["sshd_up_s"]}
    missed = [name for name, limit in (limits | limits_of_ssh).items() if figures[name] >= limit]
    if missed:
        print(f"missed: {', '.join(missed)}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
