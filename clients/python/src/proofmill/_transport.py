"""Makes calls. Every call is safe to repeat, so it is retried while the service is down or busy."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from proofmill._errors import RetryBudget, bad_reply

Reply = TypeVar("Reply", bound=Message)
Requests = Message | Iterator[Message]
"""The one request of a call, or its stream of requests."""


@dataclass
class Transport(ABC):
    """A channel, and the settings that all calls on that channel share.

    The client's logic is written once, as coroutines. A subclass decides how those coroutines
    wait: on asyncio's loop, or by blocking their thread.
    """

    address: str
    credentials: grpc.ChannelCredentials | None = field(repr=False)
    options: Sequence[tuple[str, int | str]]
    metadata: Callable[[], Mapping[str, str]] = field(repr=False)
    retry_seconds: float
    timeout: float | None

    def __post_init__(self) -> None:
        # A channel connects only when it is first used.
        self._blocking_channel = (
            grpc.secure_channel(self.address, self.credentials, self.options)
            if self.credentials
            else grpc.insecure_channel(self.address, self.options)
        )

    def _start_blocking(
        self, method: str, requests: Iterator[Message], reply: type[Reply], budget: RetryBudget
    ) -> "grpc._CallIterator[Reply]":
        start: grpc.StreamStreamMultiCallable[Message, Reply] = (
            self._blocking_channel.stream_stream(
                f"/proofmill.v1.{method}",
                lambda message: message.SerializeToString(),
                reply.FromString,
            )
        )
        return start(requests, timeout=budget.timeout(), metadata=tuple(self.metadata().items()))

    @abstractmethod
    def stream(
        self, method: str, requests: Requests, reply: type[Reply], budget: RetryBudget
    ) -> AsyncGenerator[Reply, None]:
        """Makes a call, with no retry, and yields its replies. Closing the generator ends the call.

        A single reply is the same on the wire as a stream of one.
        """

    @abstractmethod
    async def sleep(self, seconds: float) -> None:
        """Pauses before a retry."""

    @abstractmethod
    async def compute(self, work: Callable[[], str]) -> str:
        """Runs work that takes too long for an event loop."""

    async def close(self) -> None:
        self._blocking_channel.close()

    def call_budget(self) -> RetryBudget:
        """Returns the budget of an operation that does not wait for a job."""
        return self.wait_budget(self.timeout)

    def wait_budget(self, timeout: float | None) -> RetryBudget:
        """Returns the budget of an operation that waits for jobs, and so has its own timeout."""
        return RetryBudget(self.retry_seconds, timeout, self.sleep)

    async def call(
        self, method: str, request: Message, reply: type[Reply], budget: RetryBudget | None = None
    ) -> Reply:
        """Makes a call, with retries, and returns its last reply."""
        budget = budget or self.call_budget()
        return await budget.retry(lambda: self.call_once(method, request, reply, budget))

    async def call_once(
        self, method: str, requests: Requests, reply: type[Reply], budget: RetryBudget
    ) -> Reply:
        """Makes a call, with no retry, and returns its last reply."""
        last = None
        async with aclosing(self.stream(method, requests, reply, budget)) as replies:
            async for each in replies:
                last = each
                budget.progress()
        if last is None:
            raise bad_reply("the service sent no reply")
        return last
