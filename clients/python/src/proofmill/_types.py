"""The client's argument and result types."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, TypedDict

from proofmill.v1.proof_service_pb2 import Job
from proofmill.v1.statement_pb2 import Statement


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


@dataclass(frozen=True)
class Proof:
    """A job that has succeeded, and its proof file."""

    job: Job
    file: bytes = field(repr=False)
    blindings: Sequence[str] = field(default=(), repr=False)
    """The blindings that `prove` drew for a range proof. They open its commitments: keep them
    secret."""


@dataclass(frozen=True)
class Claim:
    """A proof file, and the statement that it must show. Never let the prover choose the latter."""

    proof: bytes = field(repr=False)
    circuit: str
    public_values: Sequence[str]
    _: KW_ONLY
    system: str = ""
    params: Mapping[str, str] = field(default_factory=dict)
    context: bytes = b""
    min_security_bits: int | None = None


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
