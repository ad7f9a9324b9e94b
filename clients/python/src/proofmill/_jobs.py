"""The calls about one job."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

import grpc

from proofmill._errors import Error, RetryBudget, bad_reply
from proofmill._transport import Transport
from proofmill._types import SnarkjsProof
from proofmill._witnesses import uploaded
from proofmill.v1 import proof_service_pb2 as proofs

_BLAME_THE_WITNESS = ("FALSE_WITNESS", "INVALID_FIELD", "LIMIT_EXCEEDED")


async def submit(transport: Transport, spec: proofs.JobSpec, budget: RetryBudget) -> proofs.Job:
    async with uploaded(transport, [spec], budget):
        request = proofs.SubmitJobRequest(job=spec)
        return await transport.call("ProofService/SubmitJob", request, proofs.Job, budget)


async def watch(
    transport: Transport, job_id: str, budget: RetryBudget
) -> AsyncGenerator[proofs.Job, None]:
    method, request, last = "ProofService/WatchJob", proofs.WatchJobRequest(id=job_id), None
    while last is None or not has_ended(last):
        try:
            async with aclosing(transport.stream(method, request, proofs.Job, budget)) as jobs:
                async for job in jobs:
                    budget.progress()
                    if job != last:
                        last = job
                        yield job
        except Error as error:
            await budget.wait_or_raise(error)
        else:
            if last is None or not has_ended(last):
                raise bad_reply("the service stopped before the job's end")


async def wait(transport: Transport, job_id: str, budget: RetryBudget) -> proofs.Job:
    async for job in watch(transport, job_id, budget):
        last = job
    return last


async def download(transport: Transport, job_id: str, budget: RetryBudget) -> bytes:
    request, reply = proofs.DownloadProofRequest(id=job_id), proofs.DownloadProofResponse

    async def whole() -> bytes:
        pieces = transport.stream("ProofService/DownloadProof", request, reply, budget)
        return b"".join([piece.data async for piece in pieces])

    return await budget.retry(whole)


async def export_snarkjs(transport: Transport, job_id: str) -> SnarkjsProof:
    files = (await _export(transport, job_id, proofs.PROOF_FORMAT_SNARKJS)).snarkjs
    return SnarkjsProof(json.loads(files.proof_json), json.loads(files.public_json))


async def export_calldata(transport: Transport, job_id: str) -> str:
    return (await _export(transport, job_id, proofs.PROOF_FORMAT_CALLDATA)).calldata


async def _export(
    transport: Transport, job_id: str, proof_format: proofs.ProofFormat
) -> proofs.ExportedProof:
    request = proofs.ExportProofRequest(id=job_id, format=proof_format)
    return await transport.call("ProofService/ExportProof", request, proofs.ExportedProof)


def has_ended(job: proofs.Job) -> bool:
    return job.state not in (proofs.JOB_STATE_QUEUED, proofs.JOB_STATE_RUNNING)


def failure_of(job: proofs.Job) -> Error | None:
    """Returns why a job ended without a proof, or None if the job has succeeded."""
    if job.state == proofs.JOB_STATE_SUCCEEDED:
        return None
    if job.state == proofs.JOB_STATE_CANCELLED:
        return Error(f"job {job.id} was cancelled", grpc.StatusCode.ABORTED, "JOB_CANCELLED")
    is_the_witness = job.error.code in _BLAME_THE_WITNESS
    status = grpc.StatusCode.INVALID_ARGUMENT if is_the_witness else grpc.StatusCode.ABORTED
    return Error(f"job {job.id} failed: {job.error.message}", status, job.error.code)


def detached(job: proofs.Job) -> proofs.Job:
    """Returns a copy of a job. The original keeps its whole reply in memory, with other proofs."""
    return proofs.Job.FromString(job.SerializeToString())
