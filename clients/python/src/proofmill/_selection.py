"""Gets, cancels and deletes the jobs that a list of ids or a filter selects."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from proofmill._errors import Error, RetryBudget
from proofmill._transport import Transport
from proofmill._types import JobFilter
from proofmill.v1 import proof_service_pb2 as proofs

_Result = TypeVar("_Result")

MAX_BATCH_JOBS = 10_000
"""The service's default for --max-batch."""


def get(
    transport: Transport, jobs: Iterable[str] | JobFilter, budget: RetryBudget
) -> Iterator[proofs.Job]:
    method, reply = "ProofService/BatchGetJobs", proofs.BatchGetJobsResponse

    def get_selected(selection: proofs.JobSelection) -> Iterator[proofs.Job]:
        request = proofs.BatchGetJobsRequest(jobs=selection)
        # The call has no cursor, so a retry starts again and skips the jobs that were returned.
        returned: set[str] = set()
        while True:
            try:
                for each in transport.stream(method, [request], reply, budget):
                    for job in each.jobs:
                        if job.id not in returned:
                            returned.add(job.id)
                            budget.progress()
                            yield job
            except Error as error:
                budget.wait_or_raise(error)
            else:
                budget.progress()
                return

    return _for_each_selection(jobs, get_selected)


def cancel(transport: Transport, jobs: Iterable[str] | JobFilter) -> int:
    method, reply = "ProofService/BatchCancelJobs", proofs.BatchCancelJobsResponse

    def cancel_selected(selection: proofs.JobSelection) -> list[int]:
        request = proofs.BatchCancelJobsRequest(jobs=selection)
        return [transport.call(method, request, reply, transport.call_budget()).cancelled]

    return sum(_for_each_selection(jobs, cancel_selected))


def delete(transport: Transport, jobs: Iterable[str] | JobFilter) -> int:
    method, reply = "ProofService/BatchDeleteJobs", proofs.BatchDeleteJobsResponse

    def delete_selected(selection: proofs.JobSelection) -> list[int]:
        request = proofs.BatchDeleteJobsRequest(jobs=selection)
        return [transport.call(method, request, reply, transport.call_budget()).deleted]

    return sum(_for_each_selection(jobs, delete_selected))


def canonical_ids(job_ids: Iterable[str]) -> list[str]:
    """Returns the ids as the service writes them, so that they can be found in its replies."""
    if isinstance(job_ids, str):
        raise TypeError("give a list of job ids, not one string")
    canonical = []
    for index, job_id in enumerate(job_ids):
        try:
            canonical.append(str(uuid.UUID(job_id)))
        except (AttributeError, TypeError, ValueError):
            raise ValueError(f"item {index} is not a job id, which is a UUID as a string") from None
    return canonical


def _for_each_selection(
    jobs: Iterable[str] | JobFilter, call: Callable[[proofs.JobSelection], Iterable[_Result]]
) -> Iterator[_Result]:
    """Checks `jobs` at once, and returns an iterator that makes as many calls as they need."""
    if isinstance(jobs, JobFilter):
        return iter(call(proofs.JobSelection(filter=_filter_message(jobs))))
    return _for_each_chunk(list(dict.fromkeys(canonical_ids(jobs))), call)


def _for_each_chunk(
    ids: list[str], call: Callable[[proofs.JobSelection], Iterable[_Result]]
) -> Iterator[_Result]:
    start, size = 0, MAX_BATCH_JOBS
    while chunk := ids[start : start + size]:
        try:
            yield from call(proofs.JobSelection(ids=chunk))
        except Error as error:
            # The operator may have lowered --max-batch or --max-request-bytes.
            if error.code != "LIMIT_EXCEEDED" or len(chunk) == 1:
                raise
            size = len(chunk) // 2
        else:
            start += len(chunk)


def _filter_message(wanted: JobFilter) -> proofs.JobFilter:
    state = None if wanted.state is None else f"JOB_STATE_{wanted.state.upper()}"
    return proofs.JobFilter(state=state, created_before=wanted.created_before)
