"""The client's argument and result types."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, get_args

from proofmill.v1.proof_service_pb2 import Job
from proofmill.v1.statement_pb2 import Statement

Witness = bytes | Mapping[str, Any]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobOptions(TypedDict, total=False):
    """Options for a job. Each option sets the field of the same name in the API's JobSpec."""

    system: str
    params: Mapping[str, str]
    public_values: Sequence[str]
    context: bytes
    security_bits: int
    repetitions: int
    priority: Literal["low", "normal", "high"]
    idempotency_key: str
    device: Literal["auto", "cpu", "gpu"]
    retention: float | timedelta
    """How long to keep the job after it ends. A number is in seconds."""
    labels: Mapping[str, str]
    """Your own notes on the job, by which a filter can find it. Labels are not encrypted."""


class JobRequest:
    """One job for `prove_many` or `submit_batch`. The arguments are those of `submit`."""

    def __init__(self, circuit: str, witness: Witness, **options: Unpack[JobOptions]) -> None:
        self.circuit = circuit
        self.witness = witness
        self.options = options

    def __repr__(self) -> str:
        return f"JobRequest({self.circuit!r}, ...)"


@dataclass(frozen=True, kw_only=True)
class JobFilter:
    """Selects the jobs that meet every condition. `JobFilter(all=True)` selects every job."""

    state: State | None = None
    circuit_name: str | None = None
    labels: Mapping[str, str] | None = None
    """Selects the jobs that have all of these labels."""
    created_since: datetime | None = None
    """Selects the jobs that were accepted at this time or later. It must have a time zone."""
    created_before: datetime | None = None
    """Selects the jobs that were accepted before this time, which must have a time zone."""
    all: bool = False

    def __post_init__(self) -> None:
        times = {"created_since": self.created_since, "created_before": self.created_before}
        conditions = (self.state, self.circuit_name, self.labels, *times.values())
        if any(each is not None for each in conditions) == bool(self.all):
            raise ValueError("give a condition, or else all=True to select every job")
        if self.state is not None and self.state not in get_args(State):
            raise ValueError(f"state is one of {', '.join(get_args(State))}")
        # The service takes an empty value for no condition, which would select too many jobs.
        for name, value in (("circuit_name", self.circuit_name), ("labels", self.labels)):
            if value is not None and not value:
                raise ValueError(f"{name} is empty; give a value, or leave {name} out")
        for name, time in times.items():
            if time is not None and time.utcoffset() is None:
                raise ValueError(f"{name} needs a time zone, as in datetime.now(UTC)")


@dataclass(frozen=True)
class Proof:
    """A job that has succeeded, and its proof file."""

    job: Job
    file: bytes = field(repr=False)
    blindings: Sequence[str] = field(default=(), repr=False)
    """The blindings that `prove` drew for a range proof. They open its commitments: keep them
    secret."""


class SnarkjsProof(NamedTuple):
    """A Groth16 proof as snarkjs gives it."""

    proof: dict[str, Any]
    """What snarkjs writes to proof.json."""
    public_signals: list[str]
    """What snarkjs writes to public.json."""


@dataclass(frozen=True)
class Claim:
    """A proof, and the statement that it must show. Never let the prover choose the latter."""

    proof: bytes | Mapping[str, Any] | Job = field(repr=False)
    """A proof file, the contents of a proof.json, or a job whose proof the service holds."""
    circuit: str
    public_values: Sequence[str]
    _: KW_ONLY
    system: str = ""
    params: Mapping[str, str] = field(default_factory=dict)
    context: bytes = b""
    min_security_bits: int | None = None
    verifier_hash: str = ""
    """If given, the circuit must also have this verifier hash."""
    any_statement: bool = False
    """Lets the proof choose whatever is left empty. Then read the verdict's `statement`."""


@dataclass(frozen=True)
class Verdict:
    """The answer for one claim. A verdict is truthy only if the proof is valid."""

    valid: bool
    checked: bool
    """False if an item of a batch has no answer, such as for an unknown circuit."""
    reason_code: str
    """Why the proof is not valid, as a stable code."""
    reason: str
    """Why the proof is not valid, as a message for people to read."""
    statement: Statement | None
    """The statement that was checked."""

    def __bool__(self) -> bool:
        return self.valid
