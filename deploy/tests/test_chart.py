"""The chart in a real kube-apiserver, and its containers under Docker."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest

from cluster import Cluster
from pods import Node
from proofmill import Client
from proofmill.v1.proof_service_pb2 import Device
from support import CHART, LONG_MESSAGE, ROOT, claim, eventually, run

IMAGE = {"repository": "proofmill-test", "tag": "cpu"}
TRIAL = {
    "image": IMAGE,
    "trial": {
        "postgresImage": "proofmill-test-postgres",
        "redisImage": "proofmill-test-redis",
        "garage": {"enabled": True, "image": "proofmill-test-garage"},
    },
}
# With the trial's servers as its external ones.
FULL = {
    "image": IMAGE,
    "secretName": "trial-proofmill-trial",
    "objectStore": {
        "url": "s3://proofmill",
        "endpoint": "http://trial-proofmill-garage:3900",
        "allowHttp": True,
        "region": "garage",
        "secretName": "s3",
    },
    "serviceAccount": {"create": True, "annotations": {"example.com/role": "prover"}},
    "podAnnotations": {"example.com/team": "proofs"},
    "api": {"tls": {"secretName": "tls", "mutual": True}},
    "pools": {
        "cpu": {"autoscaling": {"mode": "keda"}, "resources": {"requests": {"cpu": "2500m"}}},
        "gpu": {
            "enabled": True,
            "image": {"suffix": "", "tag": "lavapipe"},
            "autoscaling": {"mode": "hpa"},
        },
    },
    "keda": {
        "prometheusAddress": "http://prometheus:9090",
        "authenticationRef": {"name": "prometheus"},
        "authModes": ["bearer"],
    },
    "monitoring": {"serviceMonitor": True, "alerts": True, "labels": {"release": "monitoring"}},
}
LEAST = {"secretName": "s", "api": {"plaintext": True}}
STRICT = [
    "kubectl",
    "apply",
    "--dry-run=server",
    "--validate=strict",
    "--warnings-as-errors",
    "-f",
    "-",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        cluster.run(
            "kubectl",
            "create",
            "-f",
            os.environ.get("PROOFMILL_TEST_CRDS", ROOT / "deploy/tests/crds.yaml"),
        )
        cluster.run("kubectl", "wait", "--for=condition=established", "crd", "--all")
        for space in ("space", "dry"):
            cluster.run("kubectl", "create", "namespace", space)
            cluster.run(
                "kubectl",
                "label",
                "namespace",
                space,
                *(f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")),
            )
        yield cluster


def helm(cluster, verb, release, values, *flags, **options):
    trial = ["-f", CHART / "values-trial.yaml"] if release == "trial" else []
    return cluster.run(
        "helm", verb, release, CHART, *trial, "-f", "-", *flags, input=json.dumps(values), **options
    )


@pytest.mark.parametrize(
    ("release", "values"),
    [
        ("trial", TRIAL),
        ("full", FULL),
        ("least", LEAST),
        pytest.param("r" * 53, FULL, id="longest"),
    ],
)
def test_every_object_is_valid_and_every_pod_restricted(cluster, release, values):
    text = helm(cluster, "template", release, values, "-n=dry")
    cluster.run(*STRICT, "-n=dry", input=text)
    # Both checks can fail.
    assert "unknown field" in cluster.run(
        *STRICT, "-n=dry", input=text.replace("periodSeconds", "period"), fails=True
    )
    loose = text.replace("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true")
    assert "PodSecurity" in cluster.run(*STRICT, "-n=dry", input=loose, fails=True)


def test_an_upgrade_does_not_rename_a_long_releases_objects(cluster):
    release, unhashed = "r" * 53, "r" * 34
    kept, flags = {**LEAST, "fullnameOverride": unhashed}, ["-n=long", "--no-hooks"]
    helm(cluster, "install", release, kept, "--create-namespace", *flags)
    refusal = helm(cluster, "upgrade", release, LEAST, *flags, fails=True)
    assert f"set fullnameOverride={unhashed} " in refusal
    helm(cluster, "upgrade", release, kept, *flags)
    # Another release whose name starts the same way has objects of its own.
    for verb in ("install", "upgrade"):
        helm(cluster, verb, "r" * 52, LEAST, *flags)
    assert len(cluster.get("deployments", "-n=long")["items"]) == 4


def finish_the_hook(cluster, node):
    """Runs the Job, as Kubernetes' job controller would."""
    (job,) = eventually(lambda: cluster.get("jobs")["items"])
    assert node.start("job", job["metadata"]["name"]).exit_code() == 0
    deployments = [each["metadata"]["name"] for each in cluster.get("deployments")["items"]]
    mark_complete(cluster, job)
    return deployments


def mark_complete(cluster, job):
    name, space, time = (job["metadata"][key] for key in ("name", "namespace", "creationTimestamp"))
    conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
    status = {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}
    cluster.run(
        "kubectl",
        "patch",
        "job",
        name,
        f"-n={space}",
        "--subresource=status",
        "--type=merge",
        "-p",
        json.dumps({"status": status}),
    )


def test_the_migrations_account_exists_while_its_job_runs(cluster):
    def roles():
        return {
            each["metadata"]["name"]: each["metadata"]["annotations"]["example.com/role"]
            for each in cluster.get("serviceaccounts", "-n=accounts")["items"]
        }

    values = {**LEAST, "serviceAccount": FULL["serviceAccount"]}
    cluster.run("kubectl", "create", "namespace", "accounts")
    with ThreadPoolExecutor() as pool:
        for verb in ("install", "upgrade"):
            before = roles()
            running = pool.submit(helm, cluster, verb, "a", values, "-n=accounts")
            (job,) = eventually(lambda: cluster.get("jobs", "-n=accounts")["items"])
            during = roles()
            mark_complete(cluster, job)
            running.result()
            assert during == {
                **before,
                job["spec"]["template"]["spec"]["serviceAccountName"]: "prover",
            }
            assert roles() == {"a-proofmill": "prover"}


def proves(client, device="cpu"):
    with client:
        proof = client.prove("sha256", LONG_MESSAGE, timeout=60)
        made_there = proof.job.device == Device.Value(f"DEVICE_{device.upper()}")
        return made_there and client.verify(claim(proof.file, LONG_MESSAGE))


def test_the_installed_containers_migrate_pass_their_probes_prove_and_drain(cluster, tmp_path):
    (recipe,) = re.findall(
        r'```sh\n(new="openssl.*?)```', (ROOT / "docs/tenants.md").read_text(), re.DOTALL
    )
    # The pod's address is not yet known, so the certificate names the first few of its network.
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        node = Node(cluster, tmp_path, stack)
        run(
            "bash",
            "-ec",
            recipe.replace(
                "IP:127.0.0.1", ",".join(f"IP:{each}" for each in node.addresses()[:12])
            ),
            cwd=tmp_path,
        )
        files = {"ca.crt": "ca.pem", "tls.key": "server.key", "tls.crt": "server.pem"}
        cluster.run(
            "kubectl",
            "create",
            "secret",
            "generic",
            "tls",
            *(f"--from-file={key}={tmp_path / name}" for key, name in files.items()),
        )
        credentials = grpc.ssl_channel_credentials(
            *((tmp_path / name).read_bytes() for name in files.values())
        )

        helm(cluster, "install", "trial", TRIAL)
        postgres = node.start("statefulset", "trial-proofmill-postgres").ready()
        node.start("deployment", "trial-proofmill-redis").ready()
        garage = node.start("statefulset", "trial-proofmill-garage").ready()
        bucket = ["docker", "exec", garage.name, "/garage", "-c", "/config/garage.toml", "bucket"]
        # Garage refuses this command until it has applied its layout.
        eventually(lambda: "proofmill" in run("sh", "-c", f"{' '.join(bucket)} list || true"))
        (key_id,) = eventually(lambda: re.findall(r"GK\w+", run(*bucket, "info", "proofmill")))
        secret = node.secret("trial-proofmill-trial")["garage-s3-secret"]
        keys = [
            f"--from-literal=access-key-id={key_id}",
            f"--from-literal=secret-access-key={secret}",
        ]
        cluster.run("kubectl", "create", "secret", "generic", "s3", *keys)
        assert node.start("deployment", "trial-proofmill-worker-cpu").exit_code() == 3, (
            "there is no schema yet"
        )

        installing = pool.submit(helm, cluster, "install", "full", FULL)
        assert "full-proofmill-api" not in finish_the_hook(cluster, node)
        installing.result()
        api = node.start("deployment", "full-proofmill-api").ready()
        key = json.loads(
            run(
                "docker", "exec", api.name, "proofmill", "keys", "create", "--tenant=acme", "--json"
            )
        )["key"]
        for name, threads in [("cpu", 3), ("gpu", 2)]:
            worker = node.start("deployment", f"full-proofmill-worker-{name}").ready()
            assert proves(
                Client(f"{api.address}:{api.port('grpc')}", api_key=key, credentials=credentials),
                device=name,
            )
            status = json.loads(run("docker", "exec", api.name, "proofmill", "status", "--json"))
            assert [each["state"] for each in status["workers"]] == ["alive"]
            assert worker.stop() == 0
            assert f'"threads":{threads}' in run("sh", "-c", f"docker logs {worker.name} 2>&1")
        assert api.stop() == 0

        before = node.secret("trial-proofmill-trial")
        upgrading = pool.submit(helm, cluster, "upgrade", "trial", TRIAL)
        finish_the_hook(cluster, node)
        upgrading.result()
        assert node.secret("trial-proofmill-trial") == before
        api, worker = (
            node.start("deployment", f"trial-proofmill-{name}").ready()
            for name in ("api", "worker-cpu")
        )
        assert proves(Client(f"http://{api.address}:{api.port('grpc')}", api_key=key))
        # The marker, and the three proofs.
        assert re.search(r"Objects: +4\n", run(*bucket, "info", "proofmill"))
        run("docker", "exec", worker.name, "sh", "-c", 'mkdir -p "$PROOFMILL_DISK_CACHE_DIR"')

        run("docker", "kill", postgres.name)
        for pod in (api, worker):
            eventually(lambda pod=pod: not pod.passes("readinessProbe"))
            assert pod.passes("livenessProbe")
