"""Runs the manual's commands."""

import socket
import subprocess


def run(command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def as_a_user(script, root, binary, folder):
    """Runs a script where a clone would be, with the tests' build for `cargo run`."""
    (folder / "examples").symlink_to(root / "examples")
    script = script.replace("cargo run -p proofmill --no-default-features --", "proofmill")
    prelude = f"PATH={binary.parent}:$PATH; trap 'jobs -p | xargs -r kill; wait' EXIT\n"
    return run(["bash", "-eo", "pipefail", "-c", prelude + script], folder)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"
