"""Builds the sandbox's image, named after its content, so that a changed runner is never run stale."""

import hashlib
import io
import tarfile
from pathlib import Path

import docker
from docker.errors import BuildError, ImageNotFound

from repro.console import say
from repro.resources import ROOT
from repro.sandbox.session import SandboxFailure

REPOSITORY = "difficulty-repro-sandbox"


def build_context() -> bytes:
    """A tar file of the Dockerfile and the runner alone, the same from a checkout and from a wheel."""
    runner = sorted(Path(__file__).with_name("runner").glob("*.py"))
    files = {"Dockerfile": ROOT / "Dockerfile.sandbox"} | {
        f"repro/sandbox/runner/{f.name}": f for f in runner
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, file in files.items():
            entry, content = tarfile.TarInfo(name), file.read_bytes()
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def ensure_image(client: docker.DockerClient) -> str:
    context = build_context()
    tag = f"{REPOSITORY}:{hashlib.sha256(context).hexdigest()[:16]}"
    try:
        client.images.get(tag)
    except ImageNotFound:
        say(f"Building the sandbox image {tag}. This happens once and takes about a minute.")
        try:
            # The host's network serves engines that have no bridge. Only pip runs on it.
            client.images.build(
                fileobj=io.BytesIO(context), custom_context=True, tag=tag, network_mode="host", forcerm=True
            )
        except BuildError as error:
            raise SandboxFailure(f"the sandbox image did not build ({error.msg})") from error
    return tag
