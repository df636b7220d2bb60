"""Uses the older platform through the vendor's SDK, and leaves `from-sdk` running."""

import faulthandler

from daytona import Daytona
from daytona.v0 import (
    CreateSandboxFromSnapshotParams,
    DaytonaNotFoundError,
    ListSandboxesQuery,
    PtySize,
)

faulthandler.dump_traceback_later(300, exit=True)
client = Daytona().v0

assert [it.name for it in client.list(ListSandboxesQuery(limit=2))] == ["a", "b", "c"]
assert client.snapshot.list(page=2, limit=200).items[-1].name == "daytona-vm"

sandbox = client.create(
    CreateSandboxFromSnapshotParams(name="from-sdk", snapshot="daytona-vm", env_vars={"WORD": "set"})
)
ran = sandbox.process.exec("echo $WORD $HOME; exit 4")
word, home = ran.result.split()[-2:]
assert (ran.exit_code, word) == (4, "set")
assert sandbox.process.exec("printf 'from the SDK' > note", cwd=home).exit_code == 0
assert sandbox.process.get_entrypoint_logs().stdout == "booted\n"

pty = sandbox.process.create_pty_session("p")
pty.resize(PtySize(rows=40, cols=120))
pty.send_input("stty size; exit 3\n")
printed = bytearray()
assert pty.wait(on_data=printed.extend).exit_code == 3
assert b"40 120" in printed

assert sandbox.get_preview_link(3000).token
assert sandbox.create_signed_preview_url(3000).token.startswith("signed")
sandbox.set_ttl(30)
client.get("b").create_snapshot("kept")
assert client.snapshot.get("kept").state == "active"

for change, state in [
    (sandbox.pause, "paused"),
    (sandbox.start, "started"),
    (sandbox.stop, "stopped"),
    (sandbox.start, "started"),
]:
    change()
    assert client.get("from-sdk").state == state

client.get("a").delete()
try:
    client.get("a")
except DaytonaNotFoundError:
    pass
else:
    raise AssertionError("a deleted sandbox kept its name")
