"""Opens terminals with Vercel's SDK on loopback: drive.py URL TOKEN TEAM PROJECT."""

import sys

from vercel.sandbox.sync import (
    SandboxCredentials,
    SandboxServiceOptions,
    SyncSandboxClient,
)

url, token, team, project = sys.argv[1:]
credentials = SandboxCredentials(token=token, team_id=team, project_id=project)
options = SandboxServiceOptions(base_url=url, credentials_factory=lambda: credentials)
client = SyncSandboxClient.create(options=options)
sandbox = client.create_sandbox(name="from-sdk")

with sandbox.open_interactive(cols=91, rows=31) as terminal:
    terminal.resize(cols=92, rows=32)
    terminal.stream.write(b"stty size; printf 'from the SDK' >note; exit 7\n")
    assert b"32 92" in terminal.stream.read()
    assert terminal.wait() == 7

with sandbox.open_interactive("true") as terminal:
    terminal.stream.read()
    assert terminal.wait() == 0
