"""The manual's examples, run as they are written."""

import json
import re
import subprocess
import sys


def blocks(root, language):
    pages = [path.read_text() for path in sorted((root / "docs").glob("*.md"))]
    return re.findall(rf"```{language}\n(.*?)```", "".join(pages), re.DOTALL)


def run(command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_grpcurl_examples_prove_and_verify(service, root, tmp_path):
    address = service.start()
    examples = [block for block in blocks(root, "sh") if "grpcurl" in block]
    outputs = [
        run(["bash", "-eo", "pipefail", "-c", each.replace("127.0.0.1:50051", address)], tmp_path)
        for each in examples
    ]
    assert json.loads(outputs[0])["job"]["state"] == "JOB_STATE_SUCCEEDED"
    assert "proofmill.v1.VerifyService" in outputs[1] and '"valid": true' in outputs[1]


def test_the_python_example_runs(service, root):
    (example,) = blocks(root, "python")
    output = run([sys.executable, "-c", example.replace("127.0.0.1:50051", service.start())], root)
    assert output.split() == ["True", "[True,", "False]"]


def test_the_committed_messages_are_those_of_the_protos(root, tmp_path):
    run([root / "clients/python/generate", tmp_path], root)
    made = sorted(tmp_path.rglob("*_pb2.*"))
    assert len(made) == 2 * len(list((root / "proto").rglob("*.proto")))
    for path in made:
        assert (
            path.read_text()
            == (root / "clients/python/src" / path.relative_to(tmp_path)).read_text()
        )
