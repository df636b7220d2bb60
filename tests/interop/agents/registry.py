"""An npm registry on loopback for the tarballs in one folder: registry.py FOLDER PORT"""

import json
import sys
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

FOLDER = Path(sys.argv[1])
PORT = int(sys.argv[2])


def manifest_of(tarball: Path) -> dict:
    with tarfile.open(tarball) as archive:
        member = next(member for member in archive if member.name == "package/package.json")
        manifest = json.load(archive.extractfile(member))
    return {**manifest, "dist": {"tarball": f"http://127.0.0.1:{PORT}/{tarball.name}"}}


MANIFESTS = [manifest_of(tarball) for tarball in FOLDER.glob("*.tgz")]


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        name = unquote(self.path[1:])
        versions = {manifest["version"]: manifest for manifest in MANIFESTS if manifest["name"] == name}
        if not versions:
            super().do_GET()
            return
        # Codex publishes each platform's binary as a version with a suffix.
        latest = min(versions, key=len)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"name": name, "dist-tags": {"latest": latest}, "versions": versions}).encode())


ThreadingHTTPServer(("127.0.0.1", PORT), partial(Handler, directory=FOLDER)).serve_forever()
