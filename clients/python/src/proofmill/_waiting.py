"""Waits for many jobs on one feed."""

import time
from collections.abc import Collection, Iterable

import grpc

from proofmill import _jobs, _selection
from proofmill._errors import Error, RetryBudget
from proofmill._feed import AsyncEndedJobs
from proofmill._transport import Transport
from proofmill.v1.proof_service_pb2 import EndedJob, Job, WatchEndedJobsRequest

_CHECK_AFTER_SECONDS = 15


async def wait_many(transport: Transport, job_ids: Iterable[str], budget: RetryBudget) -> list[Job]:
    ids = _selection.canonical_ids(job_ids)
    if not ids:
        return []
    # The feed opens first, so that a job which ends during the lookup is not missed.
    async with AsyncEndedJobs(transport, WatchEndedJobsRequest(from_now=True), budget) as feed:
        jobs = {job.id: job async for job in _selection.get(transport, ids, budget)}
        for job_id in ids:
            if job_id not in jobs:
                raise _not_found(job_id)
        awaited = {job.id for job in jobs.values() if not _jobs.has_ended(job)}
        while awaited:
            for job_id, ended in await next_to_end(transport, feed, awaited, budget):
                if isinstance(ended, Error):
                    raise ended
                awaited.remove(job_id)
                jobs[job_id] = _jobs.detached(ended.job)
    return [jobs[job_id] for job_id in ids]


async def next_to_end(
    transport: Transport, feed: AsyncEndedJobs, awaited: Collection[str], budget: RetryBudget
) -> list[tuple[str, EndedJob | Error]]:
    """Waits until some of the awaited jobs have ended, or have been deleted without being seen."""
    checked_at = time.monotonic()
    while True:
        reply = await anext(feed)
        if ended := [each for each in reply.jobs if each.job.id in awaited]:
            return [(each.job.id, each) for each in ended]
        # The feed skips a deleted job, which would be awaited for ever. The clock is needed because
        # the feed of a busy tenant has no replies without jobs.
        if not reply.jobs or time.monotonic() - checked_at > _CHECK_AFTER_SECONDS:
            kept = {job.id async for job in _selection.get(transport, awaited, budget)}
            if deleted := [job_id for job_id in awaited if job_id not in kept]:
                return [(job_id, _not_found(job_id)) for job_id in deleted]
            checked_at = time.monotonic()


def _not_found(job_id: str) -> Error:
    message = f"there is no job {job_id}; it may have been deleted, or outlived its retention"
    error = Error(message, grpc.StatusCode.NOT_FOUND, "JOB_NOT_FOUND")
    error.job_id = job_id
    return error
