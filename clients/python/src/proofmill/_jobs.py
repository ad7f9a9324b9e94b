"""The calls about one job."""

import grpc

from proofmill._errors import Error, RetryBudget, bad_reply
from proofmill._transport import Transport
from proofmill.v1 import proof_service_pb2 as proofs

_BLAME_THE_WITNESS = ("FALSE_WITNESS", "INVALID_FIELD", "LIMIT_EXCEEDED")


def submit(transport: Transport, spec: proofs.JobSpec, budget: RetryBudget) -> proofs.Job:
    request = proofs.SubmitJobRequest(job=spec)
    return transport.call("ProofService/SubmitJob", request, proofs.Job, budget)


def wait(transport: Transport, job_id: str, budget: RetryBudget) -> proofs.Job:
    request = proofs.WatchJobRequest(id=job_id)
    job = transport.call("ProofService/WatchJob", request, proofs.Job, budget)
    if not has_ended(job):
        raise bad_reply("the service stopped before the job's end")
    return job


def cancel(transport: Transport, job_id: str, budget: RetryBudget) -> proofs.Job:
    request = proofs.CancelJobRequest(id=job_id)
    return transport.call("ProofService/CancelJob", request, proofs.Job, budget)


def download(transport: Transport, job_id: str, budget: RetryBudget) -> bytes:
    request, reply = proofs.DownloadProofRequest(id=job_id), proofs.DownloadProofResponse

    def whole() -> bytes:
        pieces = transport.stream("ProofService/DownloadProof", [request], reply, budget)
        return b"".join(piece.data for piece in pieces)

    return budget.retry(whole)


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
