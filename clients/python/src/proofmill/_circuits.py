"""The calls about registered circuits."""

import os
from collections.abc import AsyncGenerator, Sequence

import grpc

from proofmill._errors import Error
from proofmill._transport import Transport
from proofmill._uploads import LARGE_FILE_BYTES, File, resume
from proofmill.v1 import circuit_service_pb2 as circuits


async def register(
    transport: Transport, name: str, paths: Sequence[str | os.PathLike[str]], replace: bool
) -> circuits.Circuit:
    file, budget = File(paths), transport.call_budget()
    size = file.size()
    file_id = await transport.compute(file.hash) if size > LARGE_FILE_BYTES else ""

    async def received() -> int:
        method, request = "CircuitService/GetUpload", circuits.GetUploadRequest(id=file_id)
        try:
            upload = await transport.call_once(
                method, request, circuits.Upload, budget.without_progress()
            )
        except Error as error:
            # Release 0.1.0 takes a file only from its start.
            if error.status != grpc.StatusCode.UNIMPLEMENTED:
                raise
            return 0
        return upload.received_bytes

    async def send(offset: int) -> circuits.Circuit:
        first = circuits.RegisterCircuitRequest(
            name=name, replace=replace, id=file_id, size_bytes=size if file_id else 0, offset=offset
        )
        method = "CircuitService/RegisterCircuit"
        try:
            return await file.send(transport, method, first, circuits.Circuit, budget)
        except Error as error:
            # The service has dropped the upload, so the next try starts from the beginning.
            if error.code == "UPLOAD_LOST":
                error.retry_after = 0.05
            raise

    return await (resume(received, send, budget) if file_id else budget.retry(lambda: send(0)))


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
