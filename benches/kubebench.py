#!/usr/bin/env python3
"""Time the list of a real kube-apiserver with many sandboxes, against kubectl. Run tests/interop/kubernetes/install first.

    kubebench.py --sandbar BIN [--sandboxes N] [--rounds N] [--json]

    kubectl_s     kubectl get sandboxes -o json
    ls_s, ls_mb   sandbar ls --json, and its peak resident size
    change_s      from asking the server to create a sandbox until a dashboard has drawn its name; the slowest of 10
    server_mb     the peak resident size of sandbar's server by then
    idle_lists    the lists and reads that the API server counts during those changes and 30 s without any

The status is 1 if the list takes 1.5 times as long as kubectl's, if memory reaches 60 MB, if a change takes 1 s,
or if there is any polling. Linux only.
"""

import argparse
import http.client
import json
import os
import pty
import re
import select
import ssl
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from copybench import peak_mb

ROOT = Path(__file__).resolve().parents[1]
INSTALLED = ROOT / "target/interop/kubernetes"
TOKEN = "made-up-token"
SANDBOXES = "/apis/agents.x-k8s.io/v1beta1/namespaces/default/sandboxes"
IDLE_SECONDS = 30


class Cluster:
    def __init__(self, folder: Path) -> None:
        (folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
        command = [ROOT / "tests/interop/kubernetes/cluster", folder, INSTALLED]
        self.script = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        port = int(self.script.stdout.readline() if self.script.stdout else b"")
        authority = str(folder / "certificates/apiserver.crt")
        self.link = http.client.HTTPSConnection("127.0.0.1", port, context=ssl.create_default_context(cafile=authority))
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": authority}
        self.kubeconfig = {
            "current-context": "bench",
            "clusters": [{"name": "bench", "cluster": cluster}],
            "users": [{"name": "bench", "user": {"token": TOKEN}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
        }

    def ask(self, method: str, path: str, body: object = None) -> str:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self.link.request(method, path, json.dumps(body), {"authorization": f"Bearer {TOKEN}", "content-type": kind})
        answer = self.link.getresponse()
        text = answer.read().decode()
        if answer.status >= 300:
            sys.exit(text)
        return text

    def add(self, name: str) -> None:
        limits = {"cpu": "500m", "memory": "1Gi"}
        container = {
            "name": "sandbox",
            "image": "node:22",
            "command": ["sleep", "inf"],
            "resources": {"limits": limits},
        }
        spec = {"podTemplate": {"spec": {"containers": [container], "automountServiceAccountToken": False}}}
        metadata = {"name": name, "labels": {"team": "bench"}}
        kind = {"apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox"}
        self.ask("POST", SANDBOXES, {**kind, "metadata": metadata, "spec": spec})
        ready = {"type": "Ready", "status": "True", "reason": "DependenciesReady", "message": "Pod is Ready"}
        ready["lastTransitionTime"] = "2026-01-01T00:00:00Z"
        self.ask(
            "PATCH", f"{SANDBOXES}/{name}/status", {"status": {"conditions": [{**ready, "observedGeneration": 1}]}}
        )

    def reads(self) -> int:
        counters = r'^apiserver_request_total\{.*resource="(?:sandboxes|pods)".*verb="(?:LIST|GET)".*\} (\d+)'
        return sum(map(int, re.findall(counters, self.ask("GET", "/metrics"), re.MULTILINE)))


def timed(command: list[str], env: dict[str, str], count: int) -> tuple[float, float]:
    """Seconds and megabytes. A small program starts it, since a child of this one would count our memory as its own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        began = time.perf_counter()
        printed = subprocess.check_output(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command], env=env)
        taken = time.perf_counter() - began
        if printed.count(b"node:22") != count:
            sys.exit(f"{command[0]} did not list them all")
        return taken, int(peak.read()) / 1000


def await_text(terminal: int, text: str) -> None:
    seen = b""
    while text.encode() not in seen:
        if not select.select([terminal], [], [], 30)[0]:
            sys.exit(f"the dashboard never showed {text}")
        seen += os.read(terminal, 65536)


def rest(terminal: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            os.read(terminal, 65536)


def watch(binary: str, env: dict[str, str], cluster: Cluster) -> dict[str, float]:
    terminal, inside = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    dashboard = subprocess.Popen([binary], env=env, stdin=inside, stdout=inside, stderr=inside, start_new_session=True)
    try:
        await_text(terminal, "zz-0")
        rest(terminal, 3)
        reads = cluster.reads()
        times = []
        # Each sorts before all others, and shares no letter with the row that it replaces.
        for letter in "jihgfedcba":
            began = time.perf_counter()
            cluster.add(letter * 8)
            await_text(terminal, letter * 8)
            times.append(time.perf_counter() - began)
            rest(terminal, 0.5)
        rest(terminal, IDLE_SECONDS)
        status = subprocess.check_output([binary, "server", "status"], env=env, text=True)
        server = int(status.split("pid ")[1].split(",")[0])
        return {
            "change_s": max(times),
            "server_mb": peak_mb(Path(f"/proc/{server}")),
            "idle_lists": cluster.reads() - reads,
        }
    finally:
        dashboard.terminate()
        subprocess.run([binary, "server", "stop", "--yes"], env=env, capture_output=True, check=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sandbar", required=True, metavar="BIN", type=Path)
    parser.add_argument("--sandboxes", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    binary = str(options.sandbar.resolve())
    with tempfile.TemporaryDirectory(prefix="kubebench-", dir="/tmp") as root:
        folder = Path(root)
        cluster = Cluster(folder)
        try:
            (folder / "kubeconfig").write_text(json.dumps(cluster.kubeconfig))
            (folder / "config.toml").write_text('discover = false\n[accounts.cluster]\nprovider = "kubernetes"\n')
            env = {"HOME": root, "SANDBAR_HOME": root, "KUBECONFIG": f"{root}/kubeconfig", "TERM": "xterm-256color"}
            for number in range(options.sandboxes):
                cluster.add(f"zz-{number:05}")
            commands = [[str(INSTALLED / "bin/kubectl"), "get", "sandboxes", "-o", "json"], [binary, "ls", "--json"]]
            rounds = [[timed(command, env, options.sandboxes) for command in commands] for _ in range(options.rounds)]
            figures = {
                "kubectl_s": statistics.median(theirs[0] for theirs, _ in rounds),
                "ls_s": statistics.median(ours[0] for _, ours in rounds),
                "ls_mb": max(ours[1] for _, ours in rounds),
            } | watch(binary, env, cluster)
        finally:
            cluster.script.communicate()
    print(json.dumps(figures) if options.json else "\n".join(f"{name:12}{it:8.2f}" for name, it in figures.items()))
    limits = {"ls_s": 1.5 * figures["kubectl_s"], "ls_mb": 60, "server_mb": 60, "change_s": 1, "idle_lists": 1}
    missed = [name for name, limit in limits.items() if figures[name] >= limit]
    if missed:
        print(f"missed: {', '.join(missed)}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
