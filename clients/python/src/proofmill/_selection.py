"""Gets, cancels and deletes the jobs that a list of ids or a filter selects."""

import uuid
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from typing import TypeVar

from proofmill._errors import Error, RetryBudget
from proofmill._transport import Transport
from proofmill._types import JobFilter, State
from proofmill.v1 import proof_service_pb2 as proofs

_Result = TypeVar("_Result")
_Call = Callable[[proofs.JobSelection], AsyncGenerator[_Result, None]]

MAX_BATCH_JOBS = 10_000
"""The service's default for --max-batch."""


def get(
    transport: Transport, jobs: Iterable[str] | JobFilter, budget: RetryBudget
) -> AsyncGenerator[proofs.Job, None]:
    method, reply = "ProofService/BatchGetJobs", proofs.BatchGetJobsResponse

    async def get_selected(selection: proofs.JobSelection) -> AsyncGenerator[proofs.Job, None]:
        request = proofs.BatchGetJobsRequest(jobs=selection)
        # The call has no cursor, so a retry starts again and skips the jobs that were returned.
        returned: set[str] = set()
        while True:
            try:
                async with aclosing(transport.stream(method, request, reply, budget)) as replies:
                    async for each in replies:
                        for job in each.jobs:
                            if job.id not in returned:
                                returned.add(job.id)
                                budget.progress()
                                yield job
            except Error as error:
                await budget.wait_or_raise(error)
            else:
                budget.progress()
                return

    return _for_each_selection(jobs, get_selected)


async def list_all(
    transport: Transport, jobs: JobFilter | State | None
) -> AsyncGenerator[proofs.Job, None]:
    if isinstance(jobs, JobFilter):
        request = proofs.ListJobsRequest(filter=_filter_message(jobs))
    else:
        request = proofs.ListJobsRequest(state=_state_name(jobs))
    while True:
        page = await transport.call("ProofService/ListJobs", request, proofs.ListJobsResponse)
        for job in page.jobs:
            yield job
        if not page.next_page_token:
            return
        request.page_token, request.page_size = page.next_page_token, 1000


async def cancel(transport: Transport, jobs: Iterable[str] | JobFilter) -> int:
    method, reply = "ProofService/BatchCancelJobs", proofs.BatchCancelJobsResponse

    async def cancel_selected(selection: proofs.JobSelection) -> AsyncGenerator[int, None]:
        request = proofs.BatchCancelJobsRequest(jobs=selection)
        yield (await transport.call(method, request, reply)).cancelled

    return sum([count async for count in _for_each_selection(jobs, cancel_selected)])


async def delete(transport: Transport, jobs: Iterable[str] | JobFilter) -> int:
    method, reply = "ProofService/BatchDeleteJobs", proofs.BatchDeleteJobsResponse

    async def delete_selected(selection: proofs.JobSelection) -> AsyncGenerator[int, None]:
        request = proofs.BatchDeleteJobsRequest(jobs=selection)
        yield (await transport.call(method, request, reply)).deleted

    return sum([count async for count in _for_each_selection(jobs, delete_selected)])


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
    jobs: Iterable[str] | JobFilter, call: _Call[_Result]
) -> AsyncGenerator[_Result, None]:
    """Checks `jobs` at once, and returns an iterator that makes as many calls as they need."""
    if isinstance(jobs, JobFilter):
        return call(proofs.JobSelection(filter=_filter_message(jobs)))
    return _for_each_chunk(list(dict.fromkeys(canonical_ids(jobs))), call)


async def _for_each_chunk(ids: list[str], call: _Call[_Result]) -> AsyncGenerator[_Result, None]:
    start, size = 0, MAX_BATCH_JOBS
    while chunk := ids[start : start + size]:
        try:
            async with aclosing(call(proofs.JobSelection(ids=chunk))) as results:
                async for result in results:
                    yield result
        except Error as error:
            # The operator may have lowered --max-batch or --max-request-bytes.
            if error.code != "LIMIT_EXCEEDED" or len(chunk) == 1:
                raise
            size = len(chunk) // 2
        else:
            start += len(chunk)


def _filter_message(jobs: JobFilter) -> proofs.JobFilter:
    return proofs.JobFilter(
        state=_state_name(jobs.state),
        circuit_name=jobs.circuit_name,
        labels=jobs.labels,
        created_since=jobs.created_since,
        created_before=jobs.created_before,
    )


def _state_name(state: State | None) -> str | None:
    return None if state is None else f"JOB_STATE_{state.upper()}"
