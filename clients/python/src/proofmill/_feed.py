"""The feed of a tenant's ended jobs."""

from collections.abc import Generator
from contextlib import closing
from typing import Self

from proofmill._errors import Error, RetryBudget, bad_reply
from proofmill._transport import Transport
from proofmill.v1.proof_service_pb2 import WatchEndedJobsRequest, WatchEndedJobsResponse


class EndedJobs:
    """An iterator over the replies of the feed. Each reply has `jobs` and a `cursor`.

    After a temporary failure, the feed resumes from the last reply that was returned. The feed has
    no end, so close it, or use it in a `with` statement.
    """

    def __init__(
        self, transport: Transport, request: WatchEndedJobsRequest, budget: RetryBudget
    ) -> None:
        self._replies = _replies(transport, request, budget)
        # The first reply fixes what "from now" means, so it cannot wait for the first `next`.
        self.cursor = next(self._replies).cursor
        """Resumes the feed after the last reply that was returned, or at its start before that."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> WatchEndedJobsResponse:
        reply = next(self._replies)
        self.cursor = reply.cursor
        return reply

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the call."""
        self._replies.close()


def _replies(
    transport: Transport, request: WatchEndedJobsRequest, budget: RetryBudget
) -> Generator[WatchEndedJobsResponse, None, None]:
    method, with_proofs = "ProofService/WatchEndedJobs", request.with_proofs
    while True:
        replies = transport.stream(method, [request], WatchEndedJobsResponse, budget)
        try:
            with closing(replies):
                for reply in replies:
                    budget.progress()
                    request = WatchEndedJobsRequest(cursor=reply.cursor, with_proofs=with_proofs)
                    yield reply
        except Error as error:
            budget.wait_or_raise(error)
        else:
            raise bad_reply("the service ended the feed without an error")
