import json
import os
import subprocess
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug/proofmill"


class Service:
    """The built binary, serving from a folder of its own."""

    def __init__(self, folder):
        self.folder, self.process, self.address = folder, None, "127.0.0.1:0"
        self.log_reader = None

    def start(self, *flags):
        """A second start is at the same address."""
        command = [
            BINARY,
            "serve",
            "--listen",
            self.address,
            "--metrics-listen",
            "127.0.0.1:0",
            *flags,
        ]
        self.process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True)
        logs = map(json.loads, self.process.stderr)
        self.address = next(log for log in logs if log["message"] == "serving")["address"]
        # Thousands of jobs log more than a pipe holds.
        self.log_reader = threading.Thread(target=self.process.stderr.read, daemon=True)
        self.log_reader.start()
        return self.address

    def kill(self):
        self.process.kill()
        self.process.wait()
        if self.log_reader:
            self.log_reader.join()
        self.process.stderr.close()

    def run(self, *words):
        command = [BINARY, *words, "--data-dir", "proofmill-data", "--json"]
        output = subprocess.run(command, cwd=self.folder, check=True, capture_output=True).stdout
        return [json.loads(line) for line in output.splitlines()]


@pytest.fixture
def service(tmp_path):
    service = Service(tmp_path)
    yield service
    if service.process:
        service.kill()


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def binary():
    return BINARY
