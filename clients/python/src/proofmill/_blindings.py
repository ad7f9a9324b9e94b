"""The random numbers that hide the values in a range proof's commitments."""

import secrets
from collections.abc import Mapping, Sequence

from proofmill._types import JobOptions, Witness


def draw_blindings(count: int) -> list[str]:
    """Draws blindings for `count` values. Keep them secret: they open the commitments."""
    return [secrets.token_hex(32) for _ in range(count)]


def with_blindings(
    circuit: str, witness: Witness, options: JobOptions
) -> tuple[Witness, Sequence[str]]:
    """Returns the witness to send, and any blindings that were drawn for it."""
    if circuit != "range" or not isinstance(witness, Mapping) or "blindings" in witness:
        return witness, ()
    if options.get("idempotency_key"):
        raise ValueError(
            "a retry with your own idempotency key must send the same blindings; "
            'make them with draw_blindings, keep them, and give them as "blindings"'
        )
    blindings = draw_blindings(len(witness.get("values", ())))
    return {**witness, "blindings": blindings}, blindings
