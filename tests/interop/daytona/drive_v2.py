"""Uses the newer platform through the vendor's SDK, and leaves `from-sdk` running."""

import faulthandler

from daytona import Daytona

faulthandler.dump_traceback_later(300, exit=True)
client = Daytona().v2

assert [it.name for it in client.iter(limit=2)] == ["a", "b", "busy"]
assert client.images.list().items[0].name == "py312"

sandbox = client.create("py312", name="from-sdk", persistent=True, env={"WORD": "set"})
ran = sandbox.exec("echo $WORD $HOME; echo oops >&2; exit 4")
word, home = ran.stdout.split()
assert (ran.exit_code, word, ran.stderr) == (4, "set", "oops\n")

sandbox.fs.write_text(f"{home}/note", "from the SDK")
assert sandbox.fs.read_text(f"{home}/note") == "from the SDK"
assert sandbox.metrics().cpu_count == 2
assert sandbox.entrypoint_logs() == ""

cat = sandbox.process.start(argv=["cat"], stdin="open")
cat.write_stdin(b"piped")
cat.close_stdin()
events = list(cat.stream_logs())
assert [event.type for event in events] == ["log", "state", "eof"], events

with sandbox.pty.attach() as pty:
    pty.resize(120, 40)
    pty.write("stty size; exit 3\n")
    assert b"40 120" in b"".join(iter(pty.read, b""))
    assert pty.handle.get().exit_code == 3

for port in (3000, 4000):
    sandbox.ports.expose(port)
assert [it.port for it in sandbox.ports.iter_endpoints()] == [3000, 4000]
assert sandbox.ports.signed_preview_link(3000).token.startswith("signed")
sandbox.ports.unexpose(3000)
assert sandbox.update_lifecycle_policy(timeout_seconds=900).timeout_at

snapshot = sandbox.create_snapshot("kept")
assert [it.name for it in client.snapshots.iter(sandbox_id=sandbox.id)] == ["kept"]
client.create_from_snapshot(snapshot.id).delete()
client.snapshots.delete(snapshot.id)

for change, status in [
    (sandbox.pause, "paused"),
    (sandbox.resume, "running"),
    (sandbox.stop, "stopped"),
    (sandbox.start, "running"),
]:
    change()
    assert client.get(sandbox.id).raw_state == status
