"""Proves many jobs: submits them in batches, and collects their proofs from one feed.

One task takes turns. It submits while at most one batch's worth of jobs is awaited, and otherwise
reads the feed. The feed is not read during a submission. So each job of an accepted batch has
either ended already, or is still to come on the feed.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field

import grpc

from proofmill import _jobs
from proofmill._batches import MAX_BATCH_BYTES, Batches, Item, without_position
from proofmill._errors import Error, RetryBudget
from proofmill._feed import AsyncEndedJobs
from proofmill._selection import MAX_BATCH_JOBS
from proofmill._transport import Transport
from proofmill._types import JobRequest, Proof
from proofmill._waiting import next_to_end
from proofmill._witnesses import uploaded
from proofmill.v1 import proof_service_pb2 as proofs

_Outcome = tuple[int, Proof | Error]

_NO_ROOM = ("QUEUE_FULL", "STORAGE_FULL")
_BLAME_THE_JOB = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.ALREADY_EXISTS,
    grpc.StatusCode.DATA_LOSS,
)


async def prove_many(
    transport: Transport, requests: Iterable[JobRequest], budget: RetryBudget
) -> AsyncGenerator[_Outcome, None]:
    start = proofs.WatchEndedJobsRequest(from_now=True, with_proofs=True)
    async with AsyncEndedJobs(transport, start, budget) as feed:
        async for outcome in _Pipeline(transport, feed, Batches(requests), budget).run():
            yield outcome


@dataclass(frozen=True, slots=True)
class _Accepted:
    """What is kept of an `Item` once the service has its witness."""

    index: int
    blindings: Sequence[str] = field(repr=False)
    size: int


class _Pipeline:
    def __init__(
        self, transport: Transport, feed: AsyncEndedJobs, batches: Batches, budget: RetryBudget
    ) -> None:
        self._transport, self._feed, self._batches, self._budget = transport, feed, batches, budget
        # Items with the same idempotency key share a job, so each id has a list.
        self._awaited: dict[str, list[_Accepted]] = {}
        self._awaited_items = 0
        self._awaited_bytes = 0

    async def run(self) -> AsyncIterator[_Outcome]:
        while batch := self._batches.take():
            async for outcome in await self._submit(batch):
                yield outcome
            async for outcome in self._collect_down_to(MAX_BATCH_JOBS):
                yield outcome
        async for outcome in self._collect_down_to(0):
            yield outcome

    async def _submit(self, batch: list[Item]) -> AsyncIterator[_Outcome]:
        request = proofs.BatchSubmitJobsRequest(jobs=(item.spec for item in batch))
        method, reply = "ProofService/BatchSubmitJobs", proofs.BatchSubmitJobsResponse
        try:
            async with uploaded(self._transport, request.jobs, self._budget.without_progress()):
                jobs = (await self._transport.call_once(method, request, reply, self._budget)).jobs
        except Error as error:
            return self._handle_refusal(batch, error)
        self._batches.record_accepted()
        for item, job in zip(batch, jobs, strict=True):
            accepted = _Accepted(item.index, item.blindings, item.size)
            self._awaited.setdefault(job.id, []).append(accepted)
            self._awaited_items += 1
            self._awaited_bytes += item.size
        # A retry returns the first job, which may have ended before the feed was opened.
        ended = {job.id: proofs.EndedJob(job=job) for job in jobs if _jobs.has_ended(job)}
        return self._finish(ended.items())

    async def _handle_refusal(self, batch: list[Item], error: Error) -> AsyncIterator[_Outcome]:
        if error.code in _NO_ROOM and self._awaited:
            self._batches.put_back(batch)
            async for outcome in self._collect_down_to(self._awaited_items // 2):
                yield outcome
        elif error.code in _NO_ROOM:
            # No job of ours will make room, but a smaller batch may fit in what is left.
            await self._budget.wait_or_raise(error)
            self._batches.shrink(batch)
        elif _blames_a_job(error):
            self._budget.progress()
            if item := self._batches.split(batch, error):
                yield item.index, without_position(error)
        else:
            await self._budget.wait_or_raise(error)
            self._batches.put_back(batch)

    async def _collect_down_to(self, items: int) -> AsyncIterator[_Outcome]:
        while self._awaited_items > items or self._awaited_bytes > MAX_BATCH_BYTES:
            ended = await next_to_end(self._transport, self._feed, self._awaited, self._budget)
            async for outcome in self._finish(ended):
                yield outcome

    async def _finish(
        self, jobs: Iterable[tuple[str, proofs.EndedJob | Error]]
    ) -> AsyncIterator[_Outcome]:
        for job_id, ended in jobs:
            outcome = ended if isinstance(ended, Error) else await self._proof_of(ended)
            for item in self._awaited.pop(job_id):
                self._awaited_items -= 1
                self._awaited_bytes -= item.size
                if isinstance(outcome, Proof):
                    yield item.index, Proof(outcome.job, outcome.file, item.blindings)
                else:
                    outcome.job_id, outcome.blindings = job_id, item.blindings
                    yield item.index, outcome

    async def _proof_of(self, ended: proofs.EndedJob) -> Proof | Error:
        if failure := _jobs.failure_of(ended.job):
            return failure
        try:
            file = ended.proof or await _jobs.download(self._transport, ended.job.id, self._budget)
        except Error as error:
            if not _blames_a_job(error):
                raise
            # The error's traceback would keep a whole reply in memory.
            return Error(str(error), error.status, error.code)
        return Proof(_jobs.detached(ended.job), file)


def _blames_a_job(error: Error) -> bool:
    """Tells an error that other jobs need not share from one that ends the whole run."""
    return error.code == "LIMIT_EXCEEDED" or (bool(error.code) and error.status in _BLAME_THE_JOB)
