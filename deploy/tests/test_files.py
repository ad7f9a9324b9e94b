"""The images, the alerts and the chart's values, with nothing running."""

import posixpath
import re
import runpy
import shutil

import pytest
import yaml

from support import ALERTS, CHART, ROOT, inspect, of_kind, render, run

LOCKED = ["docker", "run", "--rm", "--read-only", "--cap-drop=ALL", "--network=none"]
# Values that turn on every kind of object but the HorizontalPodAutoscaler.
EVERYTHING = {
    "trial": {"enabled": True, "garage": {"enabled": True}},
    "serviceAccount": {"create": True},
    "api": {"tls": {"secretName": "tls", "mutual": True}},
    "poolDefaults": {"autoscaling": {"mode": "keda"}},
    "keda": {"prometheusAddress": "http://p"},
    "monitoring": {"serviceMonitor": True, "alerts": True},
}
S3 = {"url": "s3://bucket/prefix", "secretName": "s3"}


def read(path):
    return yaml.safe_load((ROOT / "deploy" / path).read_text())


@pytest.mark.parametrize("image", ["proofmill-test:cpu", "proofmill-test:gpu"])
def test_an_image_proves_with_no_root_and_no_compiler_on_a_read_only_file_system(image):
    script = """id -u; command -v cargo cc
    proofmill prove sha256 --text a -o - | proofmill verify - --any-statement --json"""
    user, verdict = run(*LOCKED, "--entrypoint=sh", image, "-c", script).splitlines()
    assert user == "65532" and '"valid":true' in verdict
    assert inspect(image)["Size"] < (600 if image.endswith("gpu") else 300) << 20


@pytest.mark.parametrize("user", ["65532", "1234"])
def test_any_user_of_the_image_can_make_the_disk_caches_folder(user):
    script = 'mkdir "$PROOFMILL_DISK_CACHE_DIR"; stat -c %u "$PROOFMILL_DISK_CACHE_DIR"'
    shell = [*LOCKED, f"--user={user}", "--entrypoint=sh", "proofmill-test:cpu", "-ec"]
    assert run(*shell, script).strip() == user


def test_the_gpu_image_lacks_only_a_driver():
    assert "libvulkan.so.1" in run(
        *LOCKED, "--entrypoint=/sbin/ldconfig", "proofmill-test:gpu", "-p"
    )
    prove = ["prove", "sha256", "--text=a", "--device=gpu", "--json"]
    assert "--gpus 1" in run(*LOCKED, "proofmill-test:gpu", *prove, fails=True)
    assert '"device":"gpu"' in run(*LOCKED, "proofmill-test:lavapipe", *prove)


def test_the_gpu_image_says_what_a_card_lacks():
    with_a_card = [*LOCKED, "--device=/dev/null:/dev/nvidiactl"]
    no_graphics = run(*with_a_card, "proofmill-test:gpu", "gpu", fails=True)
    assert "NVIDIA_DRIVER_CAPABILITIES" in no_graphics and "libvulkan1" not in no_graphics
    no_path = [*with_a_card, "--env=LD_LIBRARY_PATH=", "proofmill-test:lavapipe", "gpu"]
    assert "add that folder to LD_LIBRARY_PATH" in run(*no_path, fails=True)
    no_start = [*with_a_card, "--env=VK_ICD_FILENAMES=/none.json", "proofmill-test:lavapipe", "gpu"]
    advice = run(*no_start, fails=True)
    assert "did not start" in advice and "install" not in advice


def test_the_image_does_not_serve_strangers_unasked():
    assert "--tls-cert" in run(*LOCKED, "proofmill-test:cpu", "serve", fails=True)
    assert "--auth" in run(*LOCKED, "proofmill-test:cpu", "serve", "--plaintext", fails=True)


def test_each_alert_passes_its_test_and_has_its_entry():
    promtool = [
        *LOCKED,
        "--tmpfs=/tmp",
        f"-v={ROOT}/deploy:/deploy:ro",
        "--entrypoint=promtool",
        "proofmill-test-prometheus",
    ]
    run(*promtool, "check", "config", "/deploy/prometheus/prometheus.yml")
    run(*promtool, "test", "rules", "/deploy/tests/alerts.test.yml")
    alerts = re.findall(r"alert: (\w+)", ALERTS.read_text())
    tested = re.findall(r"alertname: (\w+)", (ROOT / "deploy/tests/alerts.test.yml").read_text())
    assert (
        set(alerts)
        == set(tested)
        == set(re.findall(r"### (Proofmill\w+)", (ROOT / "docs/runbook.md").read_text()))
    )


def test_the_committed_dashboards_are_what_the_sdk_builds():
    for path, text in runpy.run_path(ROOT / "deploy/grafana/build.py")["files"]().items():
        assert path.read_text() == text


def test_grafana_is_told_where_compose_puts_things():
    services = read("compose/compose.yaml")["services"]
    mounts = {mount.split(":")[1]: mount.split(":")[0] for mount in services["grafana"]["volumes"]}
    (provider,) = read("grafana/provisioning/dashboards/proofmill.yaml")["providers"]
    assert (
        len(list((ROOT / "deploy/compose" / mounts[provider["options"]["path"]]).glob("*.json")))
        == 2
    )
    (source,) = read("grafana/provisioning/datasources/prometheus.yaml")["datasources"]
    assert source["url"] == "http://prometheus:9090"
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 3 and all(port.startswith("127.0.0.1:") for port in ports)


def test_grafana_is_a_patched_release_of_the_series_that_the_dashboards_are_built_for():
    image = read("compose/compose.yaml")["services"]["grafana"]["image"]
    version = tuple(map(int, re.findall(r"\d+", image)))
    requirements = (ROOT / "deploy/tests/requirements.txt").read_text()
    (series,) = re.findall(r"grafana-foundation-sdk==\d+!(\d+)\.(\d+)", requirements)
    assert version >= (11, 6, 14) and version[:2] == tuple(map(int, series))


def test_compose_mounts_the_alerts_where_prometheus_looks_for_them():
    # Prometheus starts without complaint if a rule file is missing.
    service = read("compose/compose.yaml")["services"]["prometheus"]
    mounts = {mount.split(":")[1]: mount.split(":")[0] for mount in service["volumes"]}

    def on_the_host(path):
        folder, name = posixpath.split(posixpath.normpath(path))
        return (ROOT / "deploy/compose" / mounts[folder] / name).resolve()

    config = dict(flag.split("=") for flag in service["command"])["--config.file"]
    (rules,) = read(on_the_host(config))["rule_files"]
    assert on_the_host(posixpath.join(posixpath.dirname(config), rules)).samefile(ALERTS)


def test_a_copy_of_the_charts_folder_has_the_alerts(tmp_path):
    copy = shutil.copytree(CHART, tmp_path / "proofmill", symlinks=True)
    assert not [path for path in copy.rglob("*") if path.is_symlink()]
    objects = render({"secretName": "s", "monitoring": {"alerts": True}}, chart=copy)
    assert of_kind(objects, "PrometheusRule")[0]["spec"] == read(ALERTS)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"secretName": ""}, "set secretName"),
        ({"api": {"replica": 3}}, "replica"),
        ({"api": {"auth": "maybe"}}, "/api/auth"),
        ({"api": {"plaintext": False}}, "or api.plaintext"),
        ({"api": {"tls": {"mutual": True}}}, "api.tls.secretName"),
        ({"pools": {"cpu": {"systems": ["plonk"]}}}, "/pools/cpu/systems"),
        ({"pools": {"cpu": {"autoscaling": {"mode": "keda"}}}}, "keda.prometheusAddress"),
        ({"poolDefaults": {"autoscaling": {"minReplicas": 9}}}, "above maxReplicas"),
        ({"env": {"PROOFMILL_SEAL_KEY": "00"}}, "PROOFMILL_SEAL_KEY"),
        ({"env": {"PROOFMILL_DISK_CACHE_BYTES": "1TiB"}}, "PROOFMILL_DISK_CACHE_BYTES"),
        ({"objectStore": {"url": "file://blobs"}}, "/objectStore/url"),
        ({"objectStore": {"url": "s3://b"}}, "needs objectStore.secretName or"),
        ({"objectStore": {"secretName": "s3"}}, "need objectStore.url"),
        ({"objectStore": {**S3, "endpoint": "http://s3"}}, "set objectStore.allowHttp"),
        ({**EVERYTHING, "objectStore": S3}, "only one of objectStore and trial.garage"),
        ({"trial": {"garage": {"enabled": True}}}, "needs trial.enabled"),
        ({"fullnameOverride": "a" * 35}, "/fullnameOverride"),
        ({"keda": {"authModes": ["token"]}}, "/keda/authModes"),
        ({"keda": {"triggerMetadata": {"ignoreNullValues": "true"}}}, "ignoreNullValues"),
        (
            {**EVERYTHING, "keda": {"prometheusAddress": "http://p", "authModes": ["bearer"]}},
            "needs keda.authenticationRef.name",
        ),
        ({"serviceAccount": {"annotations": {"a": "b"}}}, "needs serviceAccount.create"),
        ({"podAnnotations": {"a": True}}, "/podAnnotations/a"),
        ({"pools": {"a" * 16: {}}}, "a" * 16),
        ({"api": {"resources": {"limits": {"memory": "8GB"}}}}, "/api/resources/limits/memory"),
        (
            {"api": {"resources": {"limits": {"memory": "2Gi"}}}},
            "api.resources: the memory request of 4Gi is above the limit of 2Gi",
        ),
        (
            {"pools": {"big": {"resources": {"requests": {"memory": "16Gi"}}}}},
            "pools.big.resources: the memory request of 16Gi is above the limit of 4Gi",
        ),
        (
            {"poolDefaults": {"resources": {"limits": {"cpu": 1}}}},
            "pools.cpu.resources: the cpu request of 2 is above the limit of 1",
        ),
    ],
)
def test_a_bad_value_is_refused_by_name(values, cause):
    assert cause in render({"secretName": "s", **values}, fails=True)


def test_the_chart_passes_lint_and_holds_no_secret_of_its_own():
    run("helm", "lint", "--strict", CHART, "-f", CHART / "values-trial.yaml")
    assert not of_kind(render({"secretName": "s"}), "Secret")


def test_a_pool_takes_the_releases_registry_and_variables():
    env = {"PROOFMILL_THREADS": "7", "PROOFMILL_OVERSIZE_TIMEOUT": "9"}
    objects = render(
        {
            "secretName": "s",
            "env": env,
            "image": {"repository": "ours/p"},
            "pools": {"gpu": {"enabled": True}},
        }
    )
    api, _, gpu = (
        each["spec"]["template"]["spec"]["containers"][0] for each in of_kind(objects, "Deployment")
    )
    assert gpu["image"] == "ours/p-gpu:0.1.0" and "--oversize-timeout=600" not in api["args"]
    assert "--systems=zkboo,groth16" in gpu["args"]
    assert {"name": "LD_LIBRARY_PATH", "value": "/usr/local/nvidia/lib64"} in gpu["env"]
    assert [each.get("value") for each in gpu["env"] if each["name"] == "PROOFMILL_THREADS"] == [
        "7"
    ]


def test_keda_asks_for_what_the_service_monitor_scrapes():
    pools = {"cpu": {"autoscaling": {"mode": "keda"}}}
    objects = render(
        {
            "secretName": "s",
            "pools": pools,
            "keda": {"prometheusAddress": "http://p"},
            "monitoring": {"serviceMonitor": True},
        }
    )
    wanted = of_kind(objects, "ServiceMonitor")[0]["spec"]["selector"]["matchLabels"].items()
    (service,) = [
        each for each in of_kind(objects, "Service") if wanted <= each["metadata"]["labels"].items()
    ]
    for deployment in of_kind(objects, "Deployment"):
        assert (
            service["spec"]["selector"].items()
            <= deployment["spec"]["template"]["metadata"]["labels"].items()
        )
    # The operator names a target's job after its Service.
    scaler = of_kind(objects, "ScaledObject")[0]["spec"]
    assert (
        f'namespace="space", job="{service["metadata"]["name"]}", device="cpu"'
        in scaler["triggers"][0]["metadata"]["query"]
    )
    (workers,) = [
        each
        for each in of_kind(objects, "Deployment")
        if each["metadata"]["name"] == scaler["scaleTargetRef"]["name"]
    ]
    assert scaler["minReplicaCount"] == 0 and "replicas" not in workers["spec"]


def names(objects):
    return [(each["kind"], each["metadata"]["name"]) for each in objects]


# Helm allows a release name of 53 characters, and the chart a pool name of 15.
@pytest.mark.parametrize("length", [21, 22, 24, 33, 34, 35, 53])
def test_long_names_fit_and_stay_distinct(length):
    pools = {"p" * 14 + "a": {}, "p" * 14 + "b": {}, "h" * 15: {"autoscaling": {"mode": "hpa"}}}
    one, other = (
        render({**EVERYTHING, "pools": pools}, release="r" * (length - 1) + last) for last in "ab"
    )
    # A StatefulSet's pods get a label that holds its name and 11 more characters.
    max_length = {"ScaledObject": 54, "StatefulSet": 52}
    for kind, name in names(one):
        assert len(name) <= max_length.get(kind, 63), (kind, name)
        assert re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name)
    assert all(len(label) <= 63 for each in one for label in each["metadata"]["labels"].values())
    assert len(set(names(one + other))) == len(one + other)
    scalers = of_kind(one, "ScaledObject") + of_kind(one, "HorizontalPodAutoscaler")
    assert {("Deployment", each["spec"]["scaleTargetRef"]["name"]) for each in scalers} == {
        (kind, name) for kind, name in names(one) if kind == "Deployment" and "-worker-" in name
    }


@pytest.mark.parametrize(
    ("release", "override", "prefix"),
    [
        ("proofmill", "", "proofmill"),
        ("r", "", "r-proofmill"),
        ("r" * 30, "", "r" * 30 + "-pro"),
        ("r" * 34, "", "r" * 34),
        ("r" * 53, "r" * 34, "r" * 34),
    ],
)
def test_a_name_that_fits_is_not_shortened(release, override, prefix):
    # After the longest prefix, this pool's ScaledObject has exactly 54 characters.
    pool = "p" * 12
    values = {**EVERYTHING, "fullnameOverride": override, "pools": {pool: {}}}
    made = names(render(values, release=release))
    assert all(name.startswith(prefix) for _, name in made)
    assert {("Service", f"{prefix}-api"), ("ScaledObject", f"{prefix}-worker-{pool}")} <= set(made)


def with_resources(resource, request, limit):
    resources = {"requests": {resource: request}, "limits": {resource: limit}}
    return {"secretName": "s", "pools": {"cpu": {"resources": resources}}}


@pytest.mark.parametrize(
    ("resource", "amount", "the_same", "less"),
    [
        ("memory", "4Gi", "4096Mi", "4G"),
        ("memory", "1.5Gi", 1610612736, 1610612735),
        ("memory", "2e9", "2G", "1953124Ki"),
        ("cpu", "700m", 0.7, "699m"),
        ("cpu", 2, "2000m", 0),
        ("ephemeral-storage", "1Ti", "1024Gi", "1T"),
    ],
)
def test_a_request_may_reach_its_limit_in_any_unit(resource, amount, the_same, less):
    for request, limit in [(amount, the_same), (the_same, amount), (less, amount)]:
        _, worker = of_kind(render(with_resources(resource, request, limit)), "Deployment")
        resources = worker["spec"]["template"]["spec"]["containers"][0]["resources"]
        assert (resources["requests"][resource], resources["limits"][resource]) == (request, limit)
    assert "above the limit" in render(with_resources(resource, amount, less), fails=True)


def test_a_limit_that_is_removed_bounds_no_request():
    resources = {"requests": {"memory": "16Gi"}, "limits": {"memory": None}}
    values = {
        "secretName": "s",
        "api": {"resources": resources},
        "pools": {"cpu": {"resources": resources}, "own": {"resources": resources}},
    }
    deployments = of_kind(render(values), "Deployment")
    assert len(deployments) == 3
    for each in deployments:
        assert not each["spec"]["template"]["spec"]["containers"][0]["resources"].get("limits")


def pods(values):
    """The template of each pod, by its component."""
    templates = [
        each["spec"]["template"]
        for each in render({"secretName": "s", **values})
        if each["kind"] in ("Deployment", "StatefulSet", "Job")
    ]
    return {each["metadata"]["labels"]["app.kubernetes.io/component"]: each for each in templates}


@pytest.mark.parametrize(
    ("account", "servers", "migration", "created"),
    [
        ({}, None, None, set()),
        ({"name": "ours"}, "ours", "ours", set()),
        (
            {"create": True},
            "r-proofmill",
            "r-proofmill-migrate",
            {"r-proofmill", "r-proofmill-migrate"},
        ),
        (
            {"create": True, "name": "ours"},
            "ours",
            "r-proofmill-migrate",
            {"ours", "r-proofmill-migrate"},
        ),
    ],
)
def test_only_proofmills_pods_run_as_the_service_account(account, servers, migration, created):
    values = {"serviceAccount": account, "trial": {"enabled": True}}
    specs = {name: pod["spec"] for name, pod in pods(values).items()}
    assert {name: spec.get("serviceAccountName") for name, spec in specs.items()} == {
        "api": servers,
        "worker-cpu": servers,
        "migrate": migration,
        "postgres": None,
        "redis": None,
    }
    assert not any(spec["automountServiceAccountToken"] for spec in specs.values())
    assert {name for kind, name in names(render(values)) if kind == "ServiceAccount"} == created


def test_each_pod_adds_its_own_annotations_to_the_shared_ones():
    values = {
        "podAnnotations": {"all": "true", "who": "shared"},
        "api": {"podAnnotations": {"who": "api"}},
        "migration": {"podAnnotations": {"who": "migration"}},
        "poolDefaults": {"podAnnotations": {"pool": "1"}},
        "pools": {"big": {"podAnnotations": {"who": "big"}}},
    }
    assert {name: pod["metadata"]["annotations"] for name, pod in pods(values).items()} == {
        "api": {"all": "true", "who": "api"},
        "migrate": {"all": "true", "who": "migration"},
        "worker-big": {"all": "true", "who": "big", "pool": "1"},
        "worker-cpu": {"all": "true", "who": "shared", "pool": "1"},
    }


def variables(pod):
    return {
        each["name"]: each.get("value") or each["valueFrom"]
        for each in pod["spec"]["containers"][0]["env"]
    }


@pytest.mark.parametrize(
    ("store", "ports"),
    [
        ({}, []),
        (S3, [443]),
        ({**S3, "endpoint": "https://s3.example.com:9000/"}, [9000]),
        ({**S3, "endpoint": "http://s3", "allowHttp": True}, [80]),
    ],
)
def test_the_servers_get_the_object_store_and_may_reach_its_port(store, ports):
    secret = {"secretKeyRef": {"name": "s3", "key": "secret-access-key"}} if store else None
    for name, pod in pods({"objectStore": store}).items():
        found = [variables(pod).get(key) for key in ("PROOFMILL_BLOB_URL", "AWS_SECRET_ACCESS_KEY")]
        assert found == ([None, None] if name == "migrate" else [store.get("url"), secret])
    policy, _ = of_kind(render({"secretName": "s", "objectStore": store}), "NetworkPolicy")
    allowed = [each["port"] for each in policy["spec"]["egress"][1]["ports"]]
    assert allowed == [5432, 6379, 4317, *ports]


def test_each_pool_has_a_bounded_volume_for_its_disk_cache():
    def cache(pod):
        sizes = [each["emptyDir"] for each in pod["spec"]["volumes"] if each["name"] == "cache"]
        return variables(pod)["PROOFMILL_DISK_CACHE_BYTES"], sizes

    templates = pods({"pools": {"big": {"diskCacheGiB": 100}, "none": {"diskCacheGiB": 0}}})
    assert {name: cache(pod) for name, pod in templates.items()} == {
        "api": ("0GiB", []),
        "migrate": ("0GiB", []),
        "worker-big": ("100GiB", [{"sizeLimit": "200Gi"}]),
        "worker-cpu": ("32GiB", [{"sizeLimit": "64Gi"}]),
        "worker-none": ("0GiB", []),
    }


def trigger(**keda):
    (scaler,) = of_kind(render({**EVERYTHING, "keda": EVERYTHING["keda"] | keda}), "ScaledObject")
    return scaler["spec"]["triggers"][0]


def test_keda_authenticates_to_prometheus_only_when_asked():
    plain = trigger()
    assert "authenticationRef" not in plain and "authModes" not in plain["metadata"]
    assert trigger(authenticationRef={"name": "login"}, authModes=["tls", "basic"]) == {
        **plain,
        "metadata": {**plain["metadata"], "authModes": "tls,basic"},
        "authenticationRef": {"name": "login", "kind": "TriggerAuthentication"},
    }
    identity = {"name": "cloud", "kind": "ClusterTriggerAuthentication"}
    assert trigger(authenticationRef=identity, triggerMetadata={"awsRegion": "eu-west-1"}) == {
        **plain,
        "metadata": {**plain["metadata"], "awsRegion": "eu-west-1"},
        "authenticationRef": identity,
    }


def test_losing_the_database_restarts_no_pod():
    # /readyz and gRPC health both fail while the database takes no writes.
    templates = pods({})
    for name in ("api", "worker-cpu"):
        (container,) = templates[name]["spec"]["containers"]
        for probe in ("startupProbe", "livenessProbe"):
            assert container[probe]["httpGet"]["path"] == "/healthz"
        assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"


def test_a_renewed_secret_reaches_the_files_of_every_server():
    # Kubernetes does not update a file that is mounted with subPath.
    templates = pods({"api": EVERYTHING["api"]})
    for name, folders in [("api", ["/secrets", "/tls"]), ("worker-cpu", ["/secrets"])]:
        spec = templates[name]["spec"]
        secrets = {volume["name"] for volume in spec["volumes"] if "secret" in volume}
        mounts = [each for each in spec["containers"][0]["volumeMounts"] if each["name"] in secrets]
        assert [mount["mountPath"] for mount in mounts] == folders
        assert not any({"subPath", "subPathExpr"} & set(mount) for mount in mounts)
