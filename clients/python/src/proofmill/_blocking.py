"""Runs the client's coroutines with no event loop.

`BlockingTransport` blocks its thread wherever the asyncio transport would yield. So a coroutine
that uses `BlockingTransport` never suspends, and one `send` runs that coroutine to its end.
"""

import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import TypeVar, cast

import grpc
from google.protobuf.message import Message

from proofmill._errors import RetryBudget, from_call
from proofmill._transport import Reply, Requests, Transport

_Result = TypeVar("_Result")


def run(work: Awaitable[_Result]) -> _Result:
    # Otherwise a loop on this thread would adopt our generators, and close them at its end.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, None)
    try:
        work.__await__().send(None)
    except StopIteration as end:
        return cast("_Result", end.value)
    finally:
        sys.set_asyncgen_hooks(*hooks)
    raise RuntimeError("the blocking client waited for an event loop")


def iterate(items: AsyncGenerator[_Result, None]) -> Generator[_Result, None, None]:
    # A generator takes its hooks as soon as `anext` is called, so that must happen within `run`.
    async def advance() -> _Result:
        return await anext(items)

    try:
        while True:
            yield run(advance())
    except StopAsyncIteration:
        return
    finally:
        run(items.aclose())


class BlockingTransport(Transport):
    async def stream(
        self, method: str, requests: Requests, reply: type[Reply], budget: RetryBudget
    ) -> AsyncGenerator[Reply, None]:
        stream = iter([requests]) if isinstance(requests, Message) else requests
        call = self._start_blocking(method, stream, reply, budget)
        try:
            for each in call:
                yield each
        except grpc.RpcError as failure:
            raise from_call(failure) from None
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def compute(self, work: Callable[[], str]) -> str:
        return work()
