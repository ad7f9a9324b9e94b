"""The calls about registered circuits."""

import os
from collections.abc import AsyncGenerator, Iterator, Sequence

from proofmill._errors import Error
from proofmill._transport import Transport
from proofmill.v1 import circuit_service_pb2 as circuits

_PIECE_BYTES = 1 << 20


async def register(
    transport: Transport, name: str, paths: Sequence[str | os.PathLike[str]], replace: bool
) -> circuits.Circuit:
    failures: list[OSError] = []
    method, budget = "CircuitService/RegisterCircuit", transport.call_budget()

    def requests() -> Iterator[circuits.RegisterCircuitRequest]:
        yield circuits.RegisterCircuitRequest(name=name, replace=replace)
        try:
            for path in paths:
                with open(path, "rb") as file:
                    while piece := file.read(_PIECE_BYTES):
                        yield circuits.RegisterCircuitRequest(data=piece)
        except OSError as failure:
            failures.append(failure)
            raise

    try:
        return await budget.retry(
            lambda: transport.call_once(method, requests(), circuits.Circuit, budget)
        )
    except Error:
        # gRPC reads the files on a thread of its own, and would hide the cause.
        if failures:
            raise failures[0] from None
        raise


async def list_all(transport: Transport) -> AsyncGenerator[circuits.Circuit, None]:
    method, request = "CircuitService/ListCircuits", circuits.ListCircuitsRequest(page_size=1000)
    while True:
        page = await transport.call(method, request, circuits.ListCircuitsResponse)
        for circuit in page.circuits:
            yield circuit
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


async def download(transport: Transport, circuit: str) -> bytes:
    method, budget = "CircuitService/DownloadCircuit", transport.call_budget()
    request = circuits.DownloadCircuitRequest(circuit=circuit)

    async def whole() -> bytes:
        pieces = transport.stream(method, request, circuits.DownloadCircuitResponse, budget)
        return b"".join([piece.data async for piece in pieces])

    return await budget.retry(whole)
