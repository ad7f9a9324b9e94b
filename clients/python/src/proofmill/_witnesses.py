"""Uploads a large .wtns file ahead of its job."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import grpc
from google.protobuf.empty_pb2 import Empty

from proofmill._errors import Error, RetryBudget
from proofmill._transport import Transport
from proofmill._uploads import LARGE_FILE_BYTES, File, resume
from proofmill.v1 import proof_service_pb2 as proofs


@asynccontextmanager
async def uploaded(
    transport: Transport, specs: Iterable[proofs.JobSpec], budget: RetryBudget
) -> AsyncIterator[None]:
    """Moves each large .wtns from its spec to an upload, for the call that the block makes."""
    tokens = []
    try:
        for spec in specs:
            witness = spec.witness
            if len(witness) <= LARGE_FILE_BYTES or not witness.startswith(b"wtns"):
                continue
            file = File([witness])
            if token := await _begin(transport, file, budget):
                tokens.append(token)
                await _send(transport, token, file, budget)
                spec.witness, spec.witness_upload = b"", token
        yield
    finally:
        # No job takes the upload of a request that is refused, or that repeats an earlier one.
        for token in tokens:
            request = proofs.DeleteWitnessUploadRequest(token=token)
            with suppress(Error):
                method = "ProofService/DeleteWitnessUpload"
                await transport.call_once(method, request, Empty, transport.call_budget())


async def _begin(transport: Transport, file: File, budget: RetryBudget) -> str | None:
    """Returns the upload's token, unless the service is too old for uploads."""
    digest = await transport.compute(file.hash)
    request = proofs.CreateWitnessUploadRequest(size_bytes=file.size(), hash=digest)
    try:
        method = "ProofService/CreateWitnessUpload"
        return (await transport.call(method, request, proofs.WitnessUpload, budget)).token
    except Error as error:
        if error.status != grpc.StatusCode.UNIMPLEMENTED:
            raise
        return None


async def _send(transport: Transport, token: str, file: File, budget: RetryBudget) -> None:
    reply = proofs.WitnessUpload

    async def received() -> int:
        method, request = (
            "ProofService/GetWitnessUpload",
            proofs.GetWitnessUploadRequest(token=token),
        )
        return (
            await transport.call_once(method, request, reply, budget.without_progress())
        ).received_bytes

    async def send(offset: int) -> None:
        first = proofs.UploadWitnessRequest(token=token, offset=offset)
        await file.send(transport, "ProofService/UploadWitness", first, reply, budget)

    await resume(received, send, budget)
