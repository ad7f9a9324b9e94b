"""Writes the dashboards beside this file, with Grafana's foundation SDK."""

from pathlib import Path

from grafana_foundation_sdk.builders import dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import units
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DataSourceRef,
    VariableRefresh,
)

SOURCE = DataSourceRef(type_val="prometheus", uid="$datasource")
OURS = 'grpc_service=~"proofmill.+"'
PERCENTILES = (50, 95, 99)

# A legend, and its PromQL.
Query = tuple[str, str]


def series(name: str, *matchers: str) -> str:
    return name + "{" + ", ".join(['namespace=~"$namespace"', *matchers]) + "}"


def rate(name: str, by: str, *matchers: str) -> str:
    return f"sum by ({by}) (rate({series(name, *matchers)}[$__rate_interval]))"


def census(name: str) -> str:
    """Every API replica gives the same value for what it reads from the database."""
    return f"max by (system, device) ({series(name)})"


def legend(by: str) -> str:
    return " ".join("{{" + label + "}}" for label in by.split(", ") if label)


def percentiles(name: str, by: str = "", which: tuple[int, ...] = PERCENTILES) -> list[Query]:
    """A series with nothing observed is not a number, and is left out."""
    buckets = rate(f"{name}_bucket", f"{by}, le".removeprefix(", "))
    return [
        (f"{legend(by)} p{n}".strip(), f"histogram_quantile({n / 100}, {buckets}) >= 0")
        for n in which
    ]


def panel(title: str, about: str, unit: str, queries: list[Query]) -> timeseries.Panel:
    built = timeseries.Panel().title(title).description(about).datasource(SOURCE).unit(unit)
    for name, (text, expr) in zip("ABCDEFGH", queries, strict=False):
        built.with_target(prometheus.Dataquery().ref_id(name).expr(expr).legend_format(text))
    return built.min(0).fill_opacity(10).span(8).height(8)


def processes(name: str) -> list[Query]:
    """Counts the processes whose gauge is 1, and those whose gauge is 0."""
    return [("working", f"sum({series(name)})"), ("failing", f"sum(1 - {series(name)})")]


def slots(name: str, device: str) -> str:
    """Sums a gauge over the workers. A worker with no GPU has no series for that device."""
    matcher = f'device="{device}"'
    return f"sum({series(name, matcher)}) or vector(0)"


def board(uid: str, title: str, rows: dict[str, list[timeseries.Panel]]) -> dashboard.Dashboard:
    # Outside Kubernetes there is no such label, and "All" matches that too.
    namespace = (
        dashboard.QueryVariable("namespace")
        .datasource(SOURCE)
        .query("label_values(proofmill_stored_bytes, namespace)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .include_all(True)
        .all_value(".*")
    )
    built = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["proofmill"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(namespace)
    )
    for heading, panels in rows.items():
        built.with_row(dashboard.Row(heading))
        for each in panels:
            built.with_panel(each)
    return built


def service() -> dashboard.Dashboard:
    lane = legend("system, device")
    calls = "grpc_server_handled_total"
    throughput = [
        panel(
            "Jobs",
            "Accepted, and ended in each state.",
            units.OpsPerSecond,
            [
                ("accepted", rate("proofmill_jobs_submitted_total", "")),
                ("{{state}}", rate("proofmill_jobs_finished_total", "state")),
            ],
        ),
        panel(
            "Calls",
            "By method, whatever their outcome.",
            units.RequestsPerSecond,
            [
                ("{{grpc_method}}", rate(calls, "grpc_method", OURS) + " > 0"),
            ],
        ),
        panel(
            "Stored",
            "Proofs and circuits. New jobs stop at --max-stored-bytes.",
            units.BytesIEC,
            [
                ("stored", f"max({series('proofmill_stored_bytes')})"),
            ],
        ),
    ]
    latency = [
        panel(
            "Whole job",
            "From acceptance to the end, with storing.",
            units.Seconds,
            percentiles("proofmill_job_seconds"),
        ),
        panel(
            "Waiting",
            "From acceptance until a worker takes the job.",
            units.Seconds,
            percentiles("proofmill_job_wait_seconds"),
        ),
        panel(
            "Proving",
            "Making the proof and checking it.",
            units.Seconds,
            percentiles("proofmill_prove_seconds"),
        ),
    ]
    backlog = [
        panel(
            "Backlog",
            "Unfinished jobs, as the database has them.",
            units.Short,
            [
                (f"queued {lane}", census("proofmill_queue_depth")),
                (f"running {lane}", census("proofmill_jobs_running")),
            ],
        ),
        panel(
            "Oldest queued job",
            "How long it has waited.",
            units.Seconds,
            [
                (lane, census("proofmill_queue_oldest_seconds")),
            ],
        ),
    ]
    workers = [
        panel(
            "Workers",
            "The live workers, and those that fell silent with jobs in the last 15 minutes.",
            units.Short,
            [
                ("alive", f"max({series('proofmill_workers_alive')})"),
                ("vanished", f"max({series('proofmill_workers_vanished')})"),
            ],
        ),
        panel(
            "Worker use",
            "A slot is a proving thread on the CPU. Busy slots can exceed the regular ones, "
            "because a worker lends extra slots to other tenants.",
            units.Short,
            [
                ("busy", slots("proofmill_worker_slots_busy", "cpu")),
                ("regular", slots("proofmill_worker_slots", "cpu")),
            ],
        ),
        panel(
            "GPU time",
            "One fully used GPU is 100% for Groth16. "
            "For ZKBoo it is up to 300%, because three batches overlap.",
            units.PercentUnit,
            [
                (
                    "{{system}}",
                    rate("proofmill_gpu_seconds_total", "system") + " or on() vector(0)",
                ),
            ],
        ),
        panel(
            "GPU batches",
            "Places in the GPUs' ZKBoo batches. Software adapters are not counted.",
            units.Short,
            [
                ("busy", slots("proofmill_worker_slots_busy", "gpu")),
                ("total", slots("proofmill_worker_slots", "gpu")),
            ],
        ),
    ]
    errors = [
        panel(
            "Failed and retried jobs",
            "A retry follows a lost worker or a wrong proof.",
            units.OpsPerSecond,
            [
                ("failed", rate("proofmill_jobs_finished_total", "", 'state="failed"')),
                ("retried", rate("proofmill_jobs_retried_total", "")),
                ("wrong proofs", rate("proofmill_self_check_failures_total", "")),
            ],
        ),
        panel(
            "Jobs that left the GPU",
            "The CPU proved these jobs instead, so they did not fail.",
            units.OpsPerSecond,
            [
                (
                    "{{cause}}",
                    rate("proofmill_gpu_fallbacks_total", "cause") + " or on() vector(0)",
                ),
            ],
        ),
        panel(
            "Calls that the service failed or shed",
            "ResourceExhausted is overload, or a limit.",
            units.RequestsPerSecond,
            [
                (
                    "{{grpc_code}}",
                    rate(
                        calls,
                        "grpc_code",
                        OURS,
                        'grpc_code=~"Internal|Unavailable|DataLoss|Unknown|ResourceExhausted"',
                    ),
                ),
            ],
        ),
        panel(
            "Calls that were at fault",
            "Bad requests, unknown ids and bad keys.",
            units.RequestsPerSecond,
            [
                (
                    "{{grpc_code}}",
                    rate(
                        calls,
                        "grpc_code",
                        OURS,
                        'grpc_code=~"InvalidArgument|OutOfRange|NotFound|Unauthenticated|PermissionDenied"',
                    ),
                ),
            ],
        ),
    ]
    dependencies = [
        panel(
            "Database",
            "API replicas and workers, by whether the database takes their writes.",
            units.Short,
            processes("proofmill_database_up"),
        ),
        panel(
            "Redis",
            "Processes, by whether they can use Redis. Without Redis, jobs start late.",
            units.Short,
            processes("proofmill_redis_up"),
        ),
        panel(
            "Storage used",
            "Of the service's limit, and of the fullest tenant's. At 100%, new jobs are refused.",
            units.PercentUnit,
            [("{{limit}}", f"max by (limit) ({series('proofmill_storage_fill_ratio')})")],
        ).axis_soft_max(1),
    ]
    rows = {
        "Throughput": throughput,
        "Latency": latency,
        "Backlog": backlog,
        "Workers": workers,
        "Errors": errors,
        "Database, Redis and storage": dependencies,
    }
    return board("proofmill-service", "proofmill: service", rows)


def systems() -> dashboard.Dashboard:
    by = "system, device"
    proving = [
        panel(
            "Proofs",
            "Made and checked.",
            units.OpsPerSecond,
            [(legend(by), rate("proofmill_prove_seconds_count", by))],
        ),
        panel(
            "Time to prove",
            "With the self-check.",
            units.Seconds,
            percentiles("proofmill_prove_seconds", by),
        ),
        panel(
            "Threads' time",
            "Seconds of proving in each second.",
            units.Short,
            [(legend(by), rate("proofmill_prove_seconds_sum", by))],
        ),
    ]
    written = rate("proofmill_proof_bytes_sum", "system")
    sizes = [
        panel(
            "Mean size",
            "A proof has the same size on any device.",
            units.BytesIEC,
            [
                (
                    "{{system}}",
                    f"{written} / ({rate('proofmill_proof_bytes_count', 'system')} > 0)",
                ),
            ],
        ),
        panel(
            "Large proofs",
            "Each bucket is four times the one before, so this is rough.",
            units.BytesIEC,
            percentiles("proofmill_proof_bytes", "system", (99,)),
        ),
        panel(
            "Bytes stored",
            "What the database must write.",
            units.BytesPerSecondIEC,
            [("{{system}}", written)],
        ),
    ]
    verifying = [
        panel(
            "Verifications",
            "By the API, without the workers' self-checks.",
            units.OpsPerSecond,
            [
                (
                    legend("system, result"),
                    rate("proofmill_verify_seconds_count", "system, result"),
                ),
            ],
        ),
        panel(
            "Time to verify",
            "Proofs that are checked together share their time.",
            units.Seconds,
            percentiles("proofmill_verify_seconds", "system"),
        ),
    ]
    rows = {"Proving": proving, "Size": sizes, "Verification": verifying}
    return board("proofmill-systems", "proofmill: proof systems", rows)


def files() -> dict[Path, str]:
    """Each dashboard's path, and its JSON."""
    folder, encoder = Path(__file__).parent / "dashboards", JSONEncoder(sort_keys=True, indent=2)
    boards = {"service.json": service(), "systems.json": systems()}
    return {folder / name: encoder.encode(each.build()) + "\n" for name, each in boards.items()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
