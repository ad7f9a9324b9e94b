"""The feed of a tenant's ended jobs."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from proofmill._blocking import run
from proofmill._errors import Error, RetryBudget, bad_reply
from proofmill._transport import Transport
from proofmill.v1.proof_service_pb2 import WatchEndedJobsRequest, WatchEndedJobsResponse


class AsyncEndedJobs:
    """An asynchronous iterator over the replies of the feed. Each reply has `jobs` and a `cursor`.

    Use the feed in an `async with` statement, which opens and closes it. After a temporary failure,
    the feed resumes from the last reply that was returned.
    """

    def __init__(
        self, transport: Transport, request: WatchEndedJobsRequest, budget: RetryBudget
    ) -> None:
        self._transport, self._request, self._budget = transport, request, budget
        self._replies = _replies(transport, request, budget)
        self.cursor = request.cursor
        """Resumes the feed after the last reply that was returned, or at its start before that."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> WatchEndedJobsResponse:
        try:
            reply = await anext(self._replies)
        except asyncio.CancelledError:
            # That has ended the call. A caller whose read only timed out will read again.
            if self.cursor:
                self._request.cursor = self.cursor
            self._replies = _replies(self._transport, self._request, self._budget)
            raise
        self.cursor = reply.cursor
        return reply

    async def __aenter__(self) -> Self:
        # The first reply has no jobs, and fixes what "from now" means.
        await anext(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._replies.aclose()


class EndedJobs:
    """An iterator over the replies of the feed. Each reply has `jobs` and a `cursor`.

    After a temporary failure, the feed resumes from the last reply that was returned. The feed has
    no end, so close it, or use it in a `with` statement.
    """

    def __init__(self, feed: AsyncEndedJobs) -> None:
        self._feed = run(feed.__aenter__())

    @property
    def cursor(self) -> str:
        """Resumes the feed after the last reply that was returned, or at its start before that."""
        return self._feed.cursor

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> WatchEndedJobsResponse:
        try:
            return run(anext(self._feed))
        except StopAsyncIteration:
            raise StopIteration from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the call."""
        run(self._feed.__aexit__())


async def _replies(
    transport: Transport, request: WatchEndedJobsRequest, budget: RetryBudget
) -> AsyncGenerator[WatchEndedJobsResponse, None]:
    method, with_proofs = "ProofService/WatchEndedJobs", request.with_proofs
    while True:
        replies = transport.stream(method, request, WatchEndedJobsResponse, budget)
        try:
            async with aclosing(replies):
                async for reply in replies:
                    budget.progress()
                    request = WatchEndedJobsRequest(cursor=reply.cursor, with_proofs=with_proofs)
                    yield reply
        except Error as error:
            await budget.wait_or_raise(error)
        else:
            raise bad_reply("the service ended the feed without an error")
