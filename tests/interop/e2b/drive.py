"""Drives the double with the vendor's SDK. It leaves one sandbox, named `theirs`."""

import os

from e2b import (
    CommandExitException,
    GuestUnresponsiveException,
    NotFoundException,
    PtySize,
    Sandbox,
    SandboxQuery,
)

for name in ("E2B_API_URL", "E2B_SANDBOX_URL"):
    assert os.environ[name].startswith("http://127.0.0.1:"), name


def failure(kind, attempt):
    try:
        attempt()
    except kind as error:
        return error
    raise AssertionError(f"expected {kind.__name__}")


def check_commands(sandbox):
    assert sandbox.commands.run("echo $GREETING").stdout == "hello\n"
    ended = failure(CommandExitException, lambda: sandbox.commands.run("echo e >&2; exit 3"))
    assert (ended.exit_code, ended.stderr) == (3, "e\n")
    reader = sandbox.commands.run("cat", background=True, stdin=True)
    assert reader.pid in [process.pid for process in sandbox.commands.list()]
    sandbox.commands.send_stdin(reader.pid, "typed")
    sandbox.commands.close_stdin(reader.pid)
    assert reader.wait().stdout == "typed"
    assert not sandbox.commands.kill(reader.pid)


def check_terminal(sandbox):
    first = sandbox.pty.create(PtySize(rows=24, cols=80), timeout=0)
    first.disconnect()
    again, printed = sandbox.pty.connect(first.pid, timeout=0), []
    sandbox.pty.resize(first.pid, PtySize(rows=40, cols=120))
    sandbox.pty.send_stdin(first.pid, b"stty size; exit 0\r")
    assert again.wait(on_pty=printed.append).exit_code == 0
    assert b"40 120" in b"".join(printed)


def check_files(sandbox):
    sandbox.files.write("note", "from the SDK")
    sandbox.files.write("bytes", bytes(range(256)))
    assert sandbox.files.read("bytes", format="bytes") == bytes(range(256))
    failure(NotFoundException, lambda: sandbox.files.read("nonesuch"))


def check_lifecycle(sandbox):
    before = sandbox.get_info().end_at
    sandbox.set_timeout(1800)
    assert sandbox.get_info().end_at > before
    sandbox.pause()
    assert sandbox.get_info().state == "paused" and not sandbox.is_running()
    assert Sandbox.connect(sandbox.sandbox_id, timeout=1800).is_running()


def check_hang():
    [hung] = Sandbox.list(SandboxQuery(metadata={"name": "hung"})).next_items()
    assert hung.envd_unresponsive_at_pause
    failure(GuestUnresponsiveException, lambda: Sandbox.connect(hung.sandbox_id))
    rebooted = Sandbox.connect(hung.sandbox_id, on_resume="reboot")
    assert rebooted.is_running() and rebooted.kill()


def check_snapshots(sandbox):
    snapshot = sandbox.create_snapshot("saved").snapshot_id
    listed = sandbox.list_snapshots().next_items()
    assert [it.snapshot_id for it in listed] == [snapshot]
    copy = Sandbox.create(snapshot)
    assert copy.files.read("note") == "from the SDK"
    assert Sandbox.delete_snapshot(snapshot)
    assert copy.kill() and not copy.kill()


def check_paging():
    pages, names = Sandbox.list(limit=1), []
    while pages.has_next:
        names += [it.metadata["name"] for it in pages.next_items()]
    assert names == ["theirs", "ours"], names


theirs = Sandbox.create(timeout=600, metadata={"name": "theirs"}, envs={"GREETING": "hello"})
check_commands(theirs)
check_terminal(theirs)
check_files(theirs)
check_lifecycle(theirs)
check_snapshots(theirs)
check_hang()
check_paging()
