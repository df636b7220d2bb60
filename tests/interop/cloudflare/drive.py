"""Drives the double with the bridge client of the OpenAI Agents SDK."""

import asyncio
import os

from agents.extensions.sandbox.cloudflare import (
    CloudflareSandboxClient,
    CloudflareSandboxClientOptions,
)


async def main():
    url = os.environ["CLOUDFLARE_SANDBOX_WORKER_URL"]
    assert url.startswith("http://127.0.0.1:")
    options = CloudflareSandboxClientOptions(worker_url=url)
    session = await CloudflareSandboxClient().create(options=options)
    assert await session.running()

    result = await session.exec("sh", "-c", "echo é; echo e >&2; exit 3", shell=False)
    assert (result.stdout.decode(), result.stderr) == ("é\n", b"e\n"), result
    assert result.exit_code == 3

    update = await session.pty_exec_start("stty", "size", shell=False, tty=True)
    printed = update.output
    while b"24 80" not in printed:
        update = await session.pty_write_stdin(session_id=update.process_id, chars="")
        printed += update.output
    await session.pty_terminate_all()

    await session.exec("sh", "-c", "echo saved >note", shell=False)
    archive = await session.persist_workspace()
    await session.exec("rm", "note", shell=False)
    await session.hydrate_workspace(archive)
    assert (await session.exec("cat", "note", shell=False)).stdout == b"saved\n"
    await session.shutdown()


asyncio.run(asyncio.wait_for(main(), 80))
