"""Drives the Python SDK against the double, whose URL and token are in the environment."""

import io
import os

from sprites import SpritesClient
from sprites.exceptions import NotFoundError
from sprites.session import kill_session


def run(command):
    try:
        command.run()
    except Exception:
        if command.exit_code <= 0:
            raise
    return command.exit_code


client = SpritesClient(os.environ["TOKEN"], base_url=os.environ["URL"])
sprite = client.create_sprite("python", labels=["team=web"])
assert client.get_sprite("python").status == "cold"
assert len(client.list_all_sprites()) == 122

out, err, data = io.BytesIO(), io.BytesIO(), os.urandom(100_000)
script = "cat; echo e >&2; exit 3"
piped = sprite.command("sh", "-c", script, stdin=io.BytesIO(data), stdout=out, stderr=err)
assert (run(piped), out.getvalue() == data, err.getvalue()) == (3, True, b"e\n")

out = io.BytesIO()
script = "stty size; exit 5"
on_terminal = sprite.command("sh", "-c", script, stdout=out, tty=True, tty_rows=31, tty_cols=99)
assert (run(on_terminal), out.getvalue()) == (5, b"31 99\r\n")

assert [event.type for event in sprite.create_checkpoint("first")][-1] == "complete"
assert [it.comment for it in sprite.list_checkpoints() if it.id == "v0"] == ["first"]
assert [event.type for event in sprite.restore_checkpoint("v0")] == ["complete"]
sprite.delete()
try:
    client.get_sprite("python")
    raise AssertionError("it is still there")
except NotFoundError:
    pass

# sandbar left two shells running in this one.
shared = client.get_sprite("shared")
joined, ended = (str(session.id) for session in shared.list_sessions())
out = io.BytesIO()
attached = shared.attach_session(joined)
attached.tty, attached.stdin, attached.stdout = True, io.BytesIO(b"exit 9\r"), out
assert run(attached) == 9 and b"from-sandbar" in out.getvalue()
assert [event.type for event in kill_session(shared, ended, "SIGHUP")][-1] == "complete"
