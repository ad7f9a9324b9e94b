"""The OpenAPI document, tested against the running service."""

import subprocess


def test_the_service_does_what_its_document_says(service, root, tmp_path):
    url = f"http://{service.start('--max-proof-bytes', '2MiB')}"
    (key,) = service.run("keys", "create", "--tenant", "tests")
    authorization = f"authorization: Bearer {key['key']}"
    upload = ["-T", root / "examples/zk/adult.zk", f"{url}/v1/circuits/adult"]
    subprocess.run(["curl", "-sSf", "-H", authorization, *upload], check=True)
    (tmp_path / "hooks.py").write_text(
        "import schemathesis\n"
        "schemathesis.serializer.alias('application/x-ndjson', 'application/json')\n"
    )
    (tmp_path / "schemathesis.toml").write_text(
        """
        hooks = "hooks"
        [parameters]
        "query.wait" = 0.05
        "path.name" = "adult"
        """
    )
    command = [
        *("schemathesis", "run", f"{url}/v1/openapi.json", "--header", authorization),
        *("--seed", "1", "--max-examples", "15", "--generation-database", "none"),
        # No schema can say which circuits exist, or which witness fits one.
        *("--checks", "all", "--exclude-checks", "positive_data_acceptance"),
        # The feed has no end.
        *("--exclude-operation-id", "WatchEndedJobs"),
    ]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "Tested: 27" in ran.stdout, ran.stdout
