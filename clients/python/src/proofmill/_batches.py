"""Cuts a lazy iterable of jobs into batches, and cuts a refused batch again."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from proofmill._blindings import with_blindings
from proofmill._errors import Error
from proofmill._selection import MAX_BATCH_JOBS
from proofmill._specs import job_spec
from proofmill._types import JobRequest
from proofmill.v1.proof_service_pb2 import JobSpec

MAX_BATCH_BYTES = 16 << 20
# A limit may have been met because of a few large jobs, or a queue that was full for a moment. So
# the size doubles again after this many accepted batches in a row.
_GROW_AFTER_BATCHES = 8


@dataclass(frozen=True, slots=True)
class Item:
    """A job that the service has not accepted yet."""

    index: int
    """The job's position in the caller's iterable."""
    spec: JobSpec = field(repr=False)
    blindings: Sequence[str] = field(repr=False)
    size: int
    """The bytes of `spec`."""


class Batches:
    """The jobs that are still to be submitted. The iterable is read one batch at a time."""

    def __init__(self, requests: Iterable[JobRequest]) -> None:
        self._items = (_item(index, request) for index, request in enumerate(requests))
        self._left_over: Item | None = None
        self._returned: deque[list[Item]] = deque()
        self._max_jobs = MAX_BATCH_JOBS
        self._accepted_in_a_row = 0

    def take(self) -> list[Item]:
        """Returns the next batch, which is empty if no job is left."""
        if not self._returned:
            return self._read()
        batch = self._returned.popleft()
        self.put_back(batch[self._max_jobs :])
        return batch[: self._max_jobs]

    def put_back(self, *batches: list[Item]) -> None:
        """Makes these batches the next to be taken, in this order."""
        self._returned.extendleft(batch for batch in reversed(batches) if batch)

    def record_accepted(self) -> None:
        self._accepted_in_a_row += 1
        if self._accepted_in_a_row % _GROW_AFTER_BATCHES == 0:
            self._max_jobs = min(2 * self._max_jobs, MAX_BATCH_JOBS)

    def shrink(self, batch: list[Item]) -> None:
        """Puts back a batch that was too large, and makes the next batches half its size."""
        self._max_jobs, self._accepted_in_a_row = (len(batch) + 1) // 2, 0
        self.put_back(batch)

    def split(self, batch: list[Item], error: Error) -> Item | None:
        """Puts back a refused batch in parts, except for the job at fault if that job is known."""
        named = re.match(r"jobs\[(\d+)\]", error.field)
        if named or len(batch) == 1:
            position = int(named[1]) if named else 0
            # Without the halving, each further bad job would send all the later jobs again.
            self.put_back(batch[:position], *_halves(batch[position + 1 :]))
            return batch[position]
        if error.code == "LIMIT_EXCEEDED":
            self.shrink(batch)
        else:
            self.put_back(*_halves(batch))
        return None

    def _read(self) -> list[Item]:
        batch: list[Item] = []
        size = 0
        while len(batch) < self._max_jobs and (item := self._left_over or next(self._items, None)):
            size += item.size
            if batch and size > MAX_BATCH_BYTES:
                self._left_over = item
                break
            self._left_over = None
            batch.append(item)
        return batch


def without_position(error: Error) -> Error:
    """Returns a job's refusal as `prove` reports it. The caller never sees the batches."""
    plain = Error(re.sub(r"^jobs\[\d+\]: ", "", str(error)), error.status, error.code)
    plain.field = re.sub(r"^jobs(\[\d+\])?", "job", error.field)
    return plain


def _item(index: int, request: JobRequest) -> Item:
    if not isinstance(request, JobRequest):
        raise TypeError(f"item {index} is not a JobRequest")
    try:
        witness, blindings = with_blindings(request.circuit, request.witness, request.options)
        spec = job_spec(request.circuit, witness, request.options)
    except (TypeError, ValueError) as error:
        error.add_note(f"in item {index}")
        raise
    return Item(index, spec, blindings, spec.ByteSize())


def _halves(batch: list[Item]) -> tuple[list[Item], list[Item]]:
    middle = len(batch) // 2
    return batch[:middle], batch[middle:]
