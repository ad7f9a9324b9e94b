"""The Compose stack, all but Grafana, with two API replicas."""

import json
import os
import re
import secrets
import subprocess
import urllib.parse
import urllib.request

import pytest

from proofmill import Client
from proofmill.v1.proof_service_pb2 import JOB_STATE_QUEUED, JOB_STATE_SUCCEEDED
from support import ALERTS, LONG_MESSAGE, ROOT, claim, eventually, inspect, of_kind, render, run

ENVIRONMENT = {
    **os.environ,
    "COMPOSE_FILE": str(ROOT / "deploy/compose/compose.yaml"),
    "COMPOSE_PROJECT_NAME": f"proofmill-test-{secrets.token_hex(4)}",
    "PROOFMILL_IMAGE": "proofmill-test:cpu",
    **{
        f"{name.upper()}_IMAGE": f"proofmill-test-{name}"
        for name in ("postgres", "redis", "prometheus", "garage")
    },
    "PROOFMILL_PORT": "0",
    "PROMETHEUS_PORT": "0",
}
# The two lines that the manual gives for .env.
WITH_GARAGE = dict(
    re.findall(
        r"^(COMPOSE_PROFILES|PROOFMILL_BLOB_URL)=(.*)$",
        (ROOT / "docs/deploy.md").read_text(),
        re.MULTILINE,
    )
)
PSQL = ["docker-compose", "exec", "-T", "postgres", "psql", "-U", "proofmill", "-At"]


def compose(*words):
    return run("docker-compose", *words, env=ENVIRONMENT).strip()


def up(workers):
    compose(
        "up",
        "-d",
        "--no-build",
        "--scale=api=2",
        f"--scale=worker={workers}",
        "api",
        "worker",
        "prometheus",
    )


def client():
    return Client(compose("port", "api", "50051"))


def ask(query):
    url = f"http://{compose('port', 'prometheus', '9090')}/api/v1/query?" + urllib.parse.urlencode(
        {"query": query}
    )
    with urllib.request.urlopen(url) as reply:
        return [float(each["value"][1]) for each in json.load(reply)["data"]["result"]]


def until(query, answer):
    eventually(lambda: ask(query) == answer)


def files_in_garage():
    info = compose("exec", "-T", "garage", "/garage", "bucket", "info", "proofmill")
    return int(re.findall(r"Objects: +(\d+)", info)[0])


@pytest.fixture(scope="module", autouse=True)
def proof_from_before_garage():
    """Starts the stack without Garage, makes a large proof, and then adds Garage."""
    try:
        up(workers=1)
        assert "garage" not in compose("ps", "--services").split()
        with client() as api:
            proof = api.prove("sha256", LONG_MESSAGE)
        ENVIRONMENT.update(WITH_GARAGE)
        up(workers=0)
        until("count(proofmill_object_store_up)", [2])
        until("count(proofmill_stored_bytes)", [2])
        yield proof
    finally:
        print(compose("logs", "--tail=20"))
        compose("down", "--volumes", "--timeout=1")


def test_the_scaling_query_counts_each_unfinished_job_once():
    keda = {"prometheusAddress": "http://prometheus", "selector": 'job="proofmill-api"'}
    pools = {
        name: {"systems": [name], "autoscaling": {"mode": "keda"}} for name in ("groth16", "zkboo")
    }
    scalers = of_kind(render({"secretName": "s", "keda": keda, "pools": pools}), "ScaledObject")
    other, query = [each["spec"]["triggers"][0]["metadata"]["query"] for each in scalers]
    up(workers=0)
    until(query, [0])
    with client() as api:
        job = api.submit("sha256", b"a")
        until('proofmill_queue_depth{system="zkboo",device="cpu"}', [1, 1])
        assert ask(query) == [1] and not any(ask(other))

        # No job can end while this is open.
        with subprocess.Popen(
            PSQL, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as lock:
            lock.stdin.write("BEGIN; LOCK TABLE proof_chunks;\n")
            lock.stdin.flush()
            assert [lock.stdout.readline(), lock.stdout.readline()] == ["BEGIN\n", "LOCK TABLE\n"]
            up(workers=1)
            while ask('proofmill_jobs_running{system="zkboo",device="cpu"}') != [1, 1]:
                assert ask(query) == [1]
            assert ask(query) == [1]
            lock.communicate()
        assert api.wait(job.id).state == JOB_STATE_SUCCEEDED
    until(query, [0])


def test_garage_takes_new_large_proofs_and_the_old_ones_stay_readable(proof_from_before_garage):
    up(workers=1)
    before = files_in_garage()
    with client() as api:
        assert api.download(proof_from_before_garage.job.id) == proof_from_before_garage.file
        assert api.verify(claim(api.prove("sha256", LONG_MESSAGE).file, LONG_MESSAGE))
    eventually(lambda: files_in_garage() == before + 1)


def test_a_workers_disk_cache_outlasts_its_container():
    up(workers=1)
    in_worker = ["exec", "-T", "worker", "sh", "-ec"]
    compose(*in_worker, 'mkdir -p "$PROOFMILL_DISK_CACHE_DIR"; echo kept > /cache/probe')
    compose("up", "-d", "--no-build", "--no-deps", "--force-recreate", "worker")
    script = 'cat "$PROOFMILL_DISK_CACHE_DIR/../probe"; echo "$PROOFMILL_DISK_CACHE_BYTES"'
    assert compose(*in_worker, script).split() == ["kept", "32GiB"]


def operate(*words):
    """Runs an operator's command in an API replica, and returns the objects that it prints."""
    output = compose("exec", "-T", "api", "proofmill", *words, "--json")
    return [json.loads(line) for line in output.splitlines()]


# This test comes before any worker is killed, because `status` reports that for 15 minutes.
def test_an_api_container_runs_the_operators_commands_with_no_flags():
    up(workers=2)
    hosts = [inspect(each)["Config"]["Hostname"] for each in compose("ps", "-q", "worker").split()]
    until("proofmill_workers_alive", [2, 2])
    workers = operate("workers", "list")
    assert sorted((each["host"], each["state"]) for each in workers) == [
        (host, "alive") for host in sorted(hosts)
    ]

    runbook = (ROOT / "docs/runbook.md").read_text()
    (command,) = re.findall(r"^docker compose (.*proofmill status)$", runbook, re.MULTILINE)
    screen = run("docker-compose", *command.split(), env=ENVIRONMENT, cwd=ROOT)
    assert all(host in screen for host in hosts)
    (status,) = operate("status")
    assert (status["problems"], status["redis"], len(status["replicas"])) == ([], "up", 2)

    with client() as api:
        job_id, tenant = api.prove("sha256", b"a").job.id, api.usage().tenant
    (job,) = operate("jobs", "get", job_id)
    assert job["tenant"] == tenant and job["worker"] in [each["name"] for each in workers]
    # A server that is named takes precedence over the container's database.
    (job,) = operate("--server", "127.0.0.1:50051", "jobs", "get", job_id)
    assert "worker" not in job


def test_workers_stopped_under_load_lose_no_job_and_every_panel_has_an_answer():
    up(workers=4)
    until('count(count_over_time(proofmill_worker_slots{job="proofmill-worker"}[15s]) > 1)', [4])
    stopped, killed, *_ = compose("ps", "-q", "worker").split()
    assert inspect(stopped)["HostConfig"]["ReadonlyRootfs"]
    messages, jobs = [str(number).encode() for number in range(400)], []
    with client() as api:
        for message in messages:
            jobs.append(api.submit("sha256", message, security_bits=20))
            if len(jobs) in (100, 200):
                run("docker", *(["stop", stopped] if len(jobs) == 100 else ["kill", killed]))
        assert all(api.wait(job.id).state == JOB_STATE_SUCCEEDED for job in jobs)
        files = [api.download(job.id) for job in jobs]
        assert all(
            api.verify_batch(
                [claim(*pair, min_security_bits=20) for pair in zip(files, messages, strict=True)]
            )
        )
        assert not api.verify(claim(files[0], messages[1], min_security_bits=20))
    assert inspect(stopped)["State"]["ExitCode"] == 0

    until('sum(proofmill_verify_seconds_count{result="invalid"})', [1])
    boards = [
        json.loads(path.read_text()) for path in (ROOT / "deploy/grafana/dashboards").glob("*.json")
    ]
    queries = [
        target["expr"]
        for board in boards
        for panel in board["panels"]
        for target in panel.get("targets", [])
    ]
    assert len(boards) == 2 and len(queries) > 30
    for query in queries:
        assert ask(query.replace("$namespace", ".*").replace("$__rate_interval", "10m")), query


def test_every_metric_that_an_alert_names_is_scraped():
    up(workers=1)
    names = set(re.findall(r"\b(?:proofmill|grpc_server)_\w+", ALERTS.read_text()))
    for name in names:
        until(f"sgn(count({name}))", [1])


def test_prometheus_has_loaded_every_alert():
    with urllib.request.urlopen(
        f"http://{compose('port', 'prometheus', '9090')}/api/v1/rules"
    ) as reply:
        (group,) = json.load(reply)["data"]["groups"]
    assert [rule["name"] for rule in group["rules"]] == re.findall(
        r"alert: (\w+)", ALERTS.read_text()
    )


def test_the_runbooks_backup_brings_back_proofs_and_queued_jobs(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/runbook.md").read_text(), re.DOTALL)
    backup, restore, backup_with_garage, restore_garage = [
        block.replace("docker compose", "docker-compose")
        for block in blocks
        if "pg_" in block or "garage.tar" in block
    ]
    up(workers=1)
    with client() as api:
        proof = api.prove("sha256", LONG_MESSAGE)
        up(workers=0)
        queued = api.submit("sha256", b"queued")
    run("bash", "-ec", backup + backup_with_garage, env=ENVIRONMENT, cwd=tmp_path)
    compose("down", "--volumes", "--timeout=1")

    run(
        "bash",
        "-ec",
        restore_garage + restore.replace("up -d\n", "up -d api\n"),
        env=ENVIRONMENT,
        cwd=tmp_path,
    )
    with client() as api:
        assert api.download(proof.job.id) == proof.file
    assert run(
        *PSQL, "-c", "SELECT id FROM jobs WHERE state = 'queued'", env=ENVIRONMENT
    ).split() == [queued.id]
    up(workers=1)
    with client() as api:
        assert (
            queued.state == JOB_STATE_QUEUED
            and api.wait(queued.id, timeout=60).state == JOB_STATE_SUCCEEDED
        )
        assert api.verify(claim(api.download(queued.id), b"queued"))
