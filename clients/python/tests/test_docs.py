"""The manual's examples, run as they are written."""

import json
import os
import re
import subprocess
import sys

from manual import as_a_user, free_address, run


def blocks(root, language):
    pages = [path.read_text() for path in sorted((root / "docs").glob("*.md"))]
    return re.findall(rf"```{language}\n(.*?)```", "".join(pages), re.DOTALL)


def test_the_grpcurl_examples_prove_and_verify(service, root, tmp_path):
    address = service.start()
    examples = [block for block in blocks(root, "sh") if "grpcurl" in block]
    outputs = [
        run(["bash", "-eo", "pipefail", "-c", each.replace("127.0.0.1:50051", address)], tmp_path)
        for each in examples
    ]
    assert json.loads(outputs[0])["job"]["state"] == "JOB_STATE_SUCCEEDED"
    assert "proofmill.v1.VerifyService" in outputs[1] and '"valid": true' in outputs[1]


def test_grpcurl_shows_an_errors_stable_code(service):
    job = json.dumps({"job": {"circuit": "nope"}})
    call = ["-plaintext", "-d", job, service.start(), "proofmill.v1.ProofService/SubmitJob"]
    refused = subprocess.run(["grpcurl", *call], capture_output=True, text=True, check=False)
    assert '"reason": "CIRCUIT_NOT_FOUND"' in refused.stderr


def test_the_curl_examples_print_what_they_say(service, root, tmp_path):
    address = service.start()
    (tmp_path / "proofs").symlink_to(root / "proofs")
    examples = [block for block in blocks(root, "sh") if "curl -s" in block and "/v1" in block]
    (with_a_key,) = [block for block in examples if "$PROOFMILL_API_KEY" in block]
    examples.remove(with_a_key)
    assert len(examples) == 2
    for each in examples:
        script = each.replace("127.0.0.1:50051", address)
        output = run(["bash", "-eo", "pipefail", "-c", script], tmp_path)
        assert output.splitlines() == re.findall(r"  # (.*)", each)

    # The first key turns authentication on, so this example runs last.
    (key,) = service.run("keys", "create", "--tenant", "acme")
    script = f"PROOFMILL_API_KEY={key['key']}\n" + with_a_key.replace("127.0.0.1:50051", address)
    assert json.loads(run(["bash", "-ec", script], tmp_path))["usage"] == []


def test_the_python_examples_run(service, root, binary, monkeypatch):
    monkeypatch.setenv("PATH", str(binary.parent), prepend=os.pathsep)
    address = service.start()
    outputs = [
        run([sys.executable, "-c", example.replace("127.0.0.1:50051", address)], root)
        for example in blocks(root, "python")
    ]
    assert outputs == [
        "True\n",
        "True\n[True, False]\n",
        "".join(f"groth16 ['{product}'] [\"0x\n" for product in (22, 33, 44)),
        "True\n",
        "200\n",
        "sha1 17\n1\n",
        "True\nTrue\n",
    ]


def test_the_rust_example_is_the_one_that_is_compiled(root):
    assert blocks(root, "rust") == [(root / "proofs/local/examples/verify.rs").read_text()]


def test_the_readmes_commands_work(root, binary, tmp_path):
    first, service, compose = re.findall(r"```sh\n(.*?)```", (root / "README.md").read_text(), re.S)
    prove, tests = first.splitlines()
    # CI runs the tests' command itself, and test_compose.py that file.
    assert tests in (root / ".ci/run").read_text().splitlines()
    assert "-f deploy/compose/compose.yaml up" in compose

    address = free_address()
    script = f"""
        {prove} | tail -1 | bash
        export PROOFMILL_LISTEN={address}
        {service.replace("127.0.0.1:50051", address)}
    """
    output = as_a_user(script, root, binary, tmp_path)
    assert "secret.proof: valid" in output and output.count("To verify it:") == 1
    assert json.loads(output.splitlines()[-1])["state"] == "succeeded"


def test_the_tutorial_works_and_prints_what_it_shows(root, binary, tmp_path):
    page, address = (root / "docs/tutorial.md").read_text(), free_address()
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    script = f"export PROOFMILL_LISTEN={address}\n" + commands.replace("127.0.0.1:50051", address)
    output = as_a_user(script, root, binary, tmp_path)

    shown = "".join(re.findall(r"```text\n(.*?)```", page, re.S))
    assert set(shown.splitlines()) <= set(output.splitlines())
    assert re.findall(r"^(\w+)\.proof: (valid|invalid)", output, re.M) == [
        ("password", "valid"),
        ("guess", "invalid"),
        ("login", "valid"),
        ("login", "invalid"),
        ("hidden", "valid"),
        ("later", "valid"),
    ]
    assert re.findall(r"^exit code (\d+)", output, re.M) == ["1", "1"]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_to_a_file_and_a_heading(root):
    broken = []
    for page in [*root.glob("*.md"), *root.glob("docs/*.md"), root / "tests/fixtures/README.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_tinyram_example_works(root, binary, tmp_path):
    script = re.search(r"```sh\n(.*?)```", (root / "docs/tinyram.md").read_text(), re.S)[1]
    assert "factors.proof: valid" in as_a_user(script, root, binary, tmp_path)


def test_the_committed_messages_are_those_of_the_protos(root, tmp_path):
    run([root / "clients/python/generate", tmp_path], root)
    made = sorted(tmp_path.rglob("*_pb2.*"))
    assert len(made) == 2 * len(list((root / "proto").rglob("*.proto")))
    for path in made:
        assert (
            path.read_text()
            == (root / "clients/python/src" / path.relative_to(tmp_path)).read_text()
        )
