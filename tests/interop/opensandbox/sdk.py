"""Drives the vendor's SDK against the double that OPEN_SANDBOX_DOMAIN names."""

from datetime import timedelta

from opensandbox import SandboxManagerSync, SandboxSync
from opensandbox.config import ConnectionConfigSync
from opensandbox.models.sandboxes import SandboxFilter, SnapshotFilter

config = ConnectionConfigSync(use_server_proxy=True)
manager = SandboxManagerSync.create(config)
sandbox = SandboxSync.create(
    "python:3",
    env={"WORD": "hello"},
    metadata={"name": "sdk"},
    connection_config=config,
)

listed = manager.list_sandbox_infos(SandboxFilter(metadata={"name": "sdk"}))
assert [info.id for info in listed.sandbox_infos] == [sandbox.id]
deadline = sandbox.get_info().expires_at
assert sandbox.renew(timedelta(hours=1)).expires_at > deadline

ran = sandbox.commands.run("echo $WORD; echo; echo oops >&2; exit 3")
assert [line.text for line in ran.logs.stdout] == ["hello", "\n"]
assert [line.text for line in ran.logs.stderr] == ["oops"]
assert ran.exit_code == 3
assert sandbox.commands.run("true").exit_code == 0

content = bytes(range(256))
sandbox.files.write_file("folder/file", content, mode=640)
assert sandbox.files.read_bytes("folder/file") == content
assert sandbox.commands.run("stat -c %a folder/file").logs.stdout[0].text == "640"
assert sandbox.get_metrics().cpu_count == 4
assert "listening" in sandbox.get_diagnostic_logs("container").content

snapshot = sandbox.create_snapshot("first")
assert manager.get_snapshot(snapshot.id).status.state == "Ready"
assert len(manager.list_snapshots(SnapshotFilter(sandbox_id=sandbox.id)).snapshot_infos) == 1
manager.delete_snapshot(snapshot.id)

sandbox.pause()
assert sandbox.get_info().status.state == "Paused"
manager.resume_sandbox(sandbox.id)
sandbox.kill()
assert manager.list_sandbox_infos(SandboxFilter()).sandbox_infos == []
