"""Uploads a circuit's files."""

import os
from collections.abc import Iterator, Sequence

from proofmill._errors import Error
from proofmill._transport import Transport
from proofmill.v1.circuit_service_pb2 import Circuit, RegisterCircuitRequest

_PIECE_BYTES = 1 << 20


def register(
    transport: Transport, name: str, paths: Sequence[str | os.PathLike[str]], replace: bool
) -> Circuit:
    failures: list[OSError] = []
    method, budget = "CircuitService/RegisterCircuit", transport.call_budget()

    def requests() -> Iterator[RegisterCircuitRequest]:
        yield RegisterCircuitRequest(name=name, replace=replace)
        try:
            for path in paths:
                with open(path, "rb") as file:
                    while piece := file.read(_PIECE_BYTES):
                        yield RegisterCircuitRequest(data=piece)
        except OSError as failure:
            failures.append(failure)
            raise

    try:
        return budget.retry(lambda: transport.call_once(method, requests(), Circuit, budget))
    except Error:
        # gRPC reads the files on a thread of its own, and would hide the cause.
        if failures:
            raise failures[0] from None
        raise
