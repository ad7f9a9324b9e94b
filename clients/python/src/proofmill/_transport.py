"""Makes calls. Every call is safe to repeat, so it is retried while the service is down or busy."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from proofmill._errors import RetryBudget, bad_reply, from_call

_Reply = TypeVar("_Reply", bound=Message)


@dataclass(frozen=True)
class Transport:
    """A channel, and the settings that all calls on that channel share."""

    channel: grpc.Channel
    metadata: Callable[[], Mapping[str, str]] = field(repr=False)
    retry_seconds: float
    timeout: float | None

    def call_budget(self) -> RetryBudget:
        """Returns the budget of an operation that does not wait for a job."""
        return RetryBudget(self.retry_seconds, self.timeout)

    def wait_budget(self, timeout: float | None) -> RetryBudget:
        """Returns the budget of an operation that waits for jobs, and so has its own timeout."""
        return RetryBudget(self.retry_seconds, timeout)

    def call(
        self, method: str, request: Message, reply: type[_Reply], budget: RetryBudget
    ) -> _Reply:
        """Makes a call, with retries, and returns its last reply."""
        return budget.retry(lambda: self.call_once(method, [request], reply, budget))

    def call_once(
        self, method: str, requests: Iterable[Message], reply: type[_Reply], budget: RetryBudget
    ) -> _Reply:
        """Makes a call, with no retry, and returns its last reply."""
        last = None
        for each in self.stream(method, requests, reply, budget):
            last = each
            budget.progress()
        if last is None:
            raise bad_reply("the service sent no reply")
        return last

    def stream(
        self, method: str, requests: Iterable[Message], reply: type[_Reply], budget: RetryBudget
    ) -> Generator[_Reply, None, None]:
        """Makes a call, with no retry, and yields its replies. Closing the generator ends the call.

        Every call is made as a two-way stream, since all kinds are the same on the wire.
        """
        start: grpc.StreamStreamMultiCallable[Message, _Reply] = self.channel.stream_stream(
            f"/proofmill.v1.{method}", lambda message: message.SerializeToString(), reply.FromString
        )
        metadata = tuple(self.metadata().items())
        call = start(iter(requests), timeout=budget.timeout(), metadata=metadata)
        try:
            yield from call
        except grpc.RpcError as failure:
            raise from_call(failure) from None
        finally:
            call.cancel()
