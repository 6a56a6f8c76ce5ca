"""A stand-in for vLLM's official image, for machines that have no GPU and can pull nothing.

It is debian:bookworm-slim with a CPU build of vLLM, the interpreter that it was made for, and the shared
libraries that these load. As in the official image, `python3`, pip and `vllm` are on PATH.
"""

import hashlib
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

DEBIAN = "debian:bookworm-slim"
# GPU kernels, headers and test programs: two fifths of the bytes, and never loaded on a CPU.
LEFT_OUT = (
    "_vllm_fa*.so",
    "*_stable_libtorch.abi3.so",
    "vllm-rs",
    "torch/test",
    "torch/include",
    "torch/bin/test_*",
)
TRUST = "/etc/ssl/certs/ca-certificates.crt"


def standin_image(client, venv, lock_folder):
    recipe = Path(__file__).read_bytes() + bytes(venv) + str((venv / "pyvenv.cfg").stat().st_mtime).encode()
    tag = f"difficulty-repro-standin:{hashlib.sha256(recipe).hexdigest()[:12]}"
    with FileLock(lock_folder / "standin.lock"):
        if not client.images.list(tag):
            _build(client, venv, tag)
    return tag


def _build(client, venv, tag):
    ask = [venv / "bin/python", "-c", "import sysconfig as s; print(*map(s.get_path, ('stdlib', 'purelib')))"]
    stdlib, packages = map(Path, subprocess.check_output(ask, text=True).split())
    python = (venv / "bin/python").resolve()
    site = "dist-packages" if python.is_relative_to("/usr/bin") else "site-packages"  # Debian renames it
    home = f"usr/local/lib/{stdlib.name}"
    launcher = b"#!/usr/local/bin/python3\n" + (venv / "bin/vllm").read_bytes().split(b"\n", 1)[1]
    places = {
        python: "usr/local/bin/python3",
        packages: f"{home}/{site}",
        stdlib: home,
        Path(TRUST): TRUST[1:],
    }
    places |= {file: f"usr/local/lib/{file.name}" for file in _libraries(python, stdlib, packages)}
    container = client.containers.create(DEBIAN, ["true"], network_mode="none")
    try:
        with TemporaryDirectory() as folder:
            script = Path(folder, "vllm")
            script.write_bytes(launcher)
            script.chmod(0o755)
            skipped = (*LEFT_OUT, stdlib / "site-packages", stdlib / "test", stdlib / "config-*")
            with _archive(places | {script: "usr/local/bin/vllm"}, skipped) as tar:
                container.put_archive("/", iter(lambda: tar.stdout.read(1 << 20), b""))
            assert tar.returncode == 0
        settings = [
            "ENV LD_LIBRARY_PATH=/usr/local/lib",
            f"ENV PIP_CERT={TRUST}",
            'ENTRYPOINT ["vllm", "serve"]',
            "CMD []",
        ]
        container.commit(*tag.split(":"), changes=settings)
    finally:
        container.remove()


def _archive(places, skipped):
    command = ["tar", "--create", "--absolute-names", "--dereference", "--hard-dereference"]
    command += ["--owner=0", "--group=0", "--mode=a+rX", *(f"--exclude={glob}" for glob in skipped)]
    command += [f"--transform=s,^{source}\\(/\\|$\\),{target}\\1," for source, target in places.items()]
    return subprocess.Popen([*command, *places], stdout=subprocess.PIPE)


def _libraries(python, stdlib, packages):
    """Those from outside the packages, less the C library's own, which Debian's image has."""
    modules = [python, *stdlib.glob("lib-dynload/*.so"), *packages.glob("vllm/_C.abi3.so")]
    found = re.findall(r"=> (/\S+)", subprocess.run(["ldd", *modules], capture_output=True, text=True).stdout)
    libc = r"lib(c|m|dl|rt|pthread|util|resolv)\.so"
    return {
        Path(file) for file in found if not re.match(libc, Path(file).name) and "site-packages" not in file
    }
