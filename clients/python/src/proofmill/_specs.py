"""Turns a caller's arguments into the API's JobSpec."""

import json
import uuid
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from proofmill._types import JobOptions, Witness
from proofmill.v1.proof_service_pb2 import JobSpec


def job_spec(circuit: str, witness: Witness, options: JobOptions) -> JobSpec:
    """Returns a spec that always has an idempotency key, so that sending it twice is safe."""
    if "security_bits" in options and "repetitions" in options:
        raise ValueError("give security_bits or repetitions, not both")
    fields: dict[str, Any] = {**options}
    fields["priority"] = f"PRIORITY_{options.get('priority', 'normal').upper()}"
    device = options.get("device", "auto")
    fields["device"] = "DEVICE_UNSPECIFIED" if device == "auto" else f"DEVICE_{device.upper()}"
    fields["idempotency_key"] = options.get("idempotency_key") or str(uuid.uuid4())
    if isinstance(retention := options.get("retention"), int | float):
        fields["retention"] = timedelta(seconds=retention)
    return JobSpec(circuit=circuit, witness=witness_bytes(witness), **fields)


def witness_bytes(witness: Witness) -> bytes:
    if isinstance(witness, str):
        raise TypeError("a witness is bytes or a mapping; encode text first")
    return json.dumps(dict(witness)).encode() if isinstance(witness, Mapping) else witness
