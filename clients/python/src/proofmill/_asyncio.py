"""Makes calls on asyncio's event loop."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from functools import cached_property

import grpc
from google.protobuf.message import Message

from proofmill._errors import RetryBudget, from_call
from proofmill._transport import Reply, Requests, Transport


class AsyncioTransport(Transport):
    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        """A channel belongs to the loop that makes it, so the first call does that."""
        if self.credentials:
            return grpc.aio.secure_channel(self.address, self.credentials, self.options)
        return grpc.aio.insecure_channel(self.address, self.options)

    def stream(
        self, method: str, requests: Requests, reply: type[Reply], budget: RetryBudget
    ) -> AsyncGenerator[Reply, None]:
        if isinstance(requests, Message):
            return self._on_the_loop(method, requests, reply, budget)
        return self._on_a_thread(method, requests, reply, budget)

    async def _on_the_loop(
        self, method: str, request: Message, reply: type[Reply], budget: RetryBudget
    ) -> AsyncGenerator[Reply, None]:
        start: grpc.aio.UnaryStreamMultiCallable[Message, Reply] = self._channel.unary_stream(
            f"/proofmill.v1.{method}", lambda message: message.SerializeToString(), reply.FromString
        )
        call = start(request, timeout=budget.timeout(), metadata=tuple(self.metadata().items()))
        try:
            async for each in call:
                yield each
        except grpc.RpcError as failure:
            raise from_call(failure) from None
        finally:
            call.cancel()

    async def _on_a_thread(
        self, method: str, requests: Iterator[Message], reply: type[Reply], budget: RetryBudget
    ) -> AsyncGenerator[Reply, None]:
        """grpc.aio loses the service's error if that arrives while a request is being sent."""
        call = self._start_blocking(method, requests, reply, budget)
        try:
            while (each := await asyncio.to_thread(lambda: next(call, None))) is not None:
                yield each
        except grpc.RpcError as failure:
            raise from_call(failure) from None
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def compute(self, work: Callable[[], str]) -> str:
        return await asyncio.to_thread(work)

    async def close(self) -> None:
        await self._channel.close(None)
        await super().close()
