"""Sends a large file in pieces, and goes on after a broken connection."""

import io
import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from blake3 import blake3
from google.protobuf.message import Message

from proofmill._errors import Error, RetryBudget
from proofmill._transport import Reply, Transport
from proofmill.v1.circuit_service_pb2 import RegisterCircuitRequest
from proofmill.v1.proof_service_pb2 import UploadWitnessRequest

LARGE_FILE_BYTES = 16 << 20
"""The service resumes the upload of a circuit only above this size."""
_PIECE_BYTES = 1 << 20

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class File:
    """Files or bytes that are sent one after another, as if they were one file."""

    parts: Sequence[str | os.PathLike[str] | bytes] = field(repr=False)

    def size(self) -> int:
        """Gives 0 if a part is a pipe, so that the pipe is never read twice for its hash."""
        if not all(isinstance(part, bytes) or os.path.isfile(part) for part in self.parts):
            return 0
        return sum(_size_of(part) for part in self.parts)

    def hash(self) -> str:
        hasher = blake3()
        for piece in self.pieces(0):
            hasher.update(piece)
        return hasher.hexdigest()

    def pieces(self, offset: int) -> Iterator[bytes]:
        for part in self.parts:
            with io.BytesIO(part) if isinstance(part, bytes) else open(part, "rb") as file:
                if offset:
                    offset -= file.seek(min(offset, _size_of(part)))
                while piece := file.read(_PIECE_BYTES):
                    yield piece

    async def send(
        self,
        transport: Transport,
        method: str,
        first: RegisterCircuitRequest | UploadWitnessRequest,
        reply: type[Reply],
        budget: RetryBudget,
    ) -> Reply:
        """Makes one call, with no retry. The messages after `first` have only their `data`."""
        failures: list[OSError] = []

        def requests() -> Iterator[Message]:
            yield first
            try:
                for piece in self.pieces(first.offset):
                    yield type(first)(data=piece)
            except OSError as failure:
                failures.append(failure)
                raise

        try:
            return await transport.call_once(method, requests(), reply, budget)
        except Error as error:
            # gRPC reads the files on a thread of its own, and would hide the cause.
            if failures:
                raise failures[0] from None
            # The link stalled, and the next try goes on from what arrived.
            if error.code == "CALLER_IDLE":
                error.retry_after = 0.05
            raise


def _size_of(part: str | os.PathLike[str] | bytes) -> int:
    return len(part) if isinstance(part, bytes) else os.path.getsize(part)


async def resume(
    received: Callable[[], Awaitable[int]],
    send: Callable[[int], Awaitable[_Result]],
    budget: RetryBudget,
) -> _Result:
    """Sends from the offset that `received` gives. Each further part starts the budget anew."""
    furthest = 0

    async def attempt() -> _Result:
        nonlocal furthest
        offset = await received()
        if offset > furthest:
            furthest = offset
            budget.progress()
        return await send(offset)

    return await budget.retry(attempt)
