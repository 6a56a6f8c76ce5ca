"""Gets a server's weights and image in a child process.

They can take an hour, in which the API models' requests must go on and Ctrl-C must work. A thread can't be
interrupted, and the hub's own threads would hold up the exit.
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path

from repro.core.errors import ReproError
from repro.serving.container import build_image
from repro.serving.launcher import Launcher, docker_client
from repro.serving.weights import download_weights


async def fetch(source: str, revision: str | None, launcher: Launcher) -> tuple[Path, str | None]:
    """The weights' folder, and the image's tag if the launcher needs one."""
    # A session of its own keeps the terminal's Ctrl-C, and with it a traceback, away from the child.
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, source, revision or "", launcher),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    try:
        output = await child.stdout.read()
    finally:
        child.stdin.close()
        await child.wait()
    if not output:
        raise ReproError(f"The download of {source} was cut off. Run the same command to resume it.")
    answer = json.loads(output)
    if "error" in answer:
        raise ReproError(answer["error"])
    return Path(answer["weights"]), answer["image"]


def _leave_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main(source: str, revision: str, launcher: str) -> dict[str, str | None]:
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    try:
        image = build_image(docker_client(), "serve") if launcher == "docker" else None
        return {"weights": str(download_weights(source, revision or None)), "image": image}
    except ReproError as error:
        return {"error": str(error)}


if __name__ == "__main__":
    print(json.dumps(_main(*sys.argv[1:])))
