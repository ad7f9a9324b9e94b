"""What the tests of the deployment share."""

import hashlib
import json
import subprocess
import time
from pathlib import Path

import yaml

from proofmill import Claim

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/proofmill"
ALERTS = CHART / "files/alerts.yml"
HANG = 180
# Its ZKBoo proof has over 1 MiB, and so goes to the object store.
LONG_MESSAGE = b"a" * 100


def run(*command, fails=False, **options):
    """A command's output, or its errors if it is meant to fail."""
    ran = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=HANG, **options
    )
    assert (ran.returncode != 0) == fails, f"{command}: {ran.stdout}{ran.stderr}"
    return ran.stderr if fails else ran.stdout


def eventually(ask):
    deadline = time.monotonic() + HANG
    while not (answer := ask()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.3)
    return answer


def inspect(name):
    return json.loads(run("docker", "inspect", name))[0]


def claim(file, message, **more):
    return Claim(file, "sha256", [hashlib.sha256(message).hexdigest()], **more)


def render(values, release="r", chart=CHART, **options):
    text = run(
        "helm",
        "template",
        release,
        chart,
        "-n",
        "space",
        "-f",
        "-",
        input=json.dumps({**values, "api": {"plaintext": True, **values.get("api", {})}}),
        **options,
    )
    return text if options else [each for each in yaml.safe_load_all(text) if each]


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]
