"""Errors, and when to try again."""

import random
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar, cast

import grpc
from google.rpc import error_details_pb2, status_pb2

_Result = TypeVar("_Result")


class Error(Exception):
    """Why a call failed."""

    def __init__(self, message: str, status: grpc.StatusCode, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        """The gRPC status."""
        self.code = code
        """The service's stable code, such as FALSE_WITNESS. Empty if the error is gRPC's own."""
        self.field = ""
        """The field of the request that is at fault, if one is."""
        self.retry_after = 0.0
        """How many seconds to wait before retrying, or 0 if the service did not say."""
        self.job_id = ""
        """The job that the call was waiting for, if any. The error does not cancel that job."""
        self.blindings: Sequence[str] = ()
        """The blindings that `prove` drew for the job, if the job is a range proof."""

    def __reduce__(self) -> tuple[object, ...]:
        """Lets a process pool pickle the error. The default would keep only `args`."""
        return type(self), (*self.args, self.status), vars(self)


def from_call(call: grpc.RpcError) -> Error:
    error = Error(call.details() or call.code().name, call.code())
    info, bad = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    retry = error_details_pb2.RetryInfo()
    for key, value in cast("Iterable[tuple[str, bytes]]", call.trailing_metadata() or ()):
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                for kind in (info, bad, retry):
                    detail.Unpack(kind)
    error.code = info.reason
    error.field = bad.field_violations[0].field if bad.field_violations else ""
    error.retry_after = retry.retry_delay.ToMilliseconds() / 1000
    return error


def bad_reply(message: str) -> Error:
    """Returns the error for a reply that the API does not allow. Such an error is not retried."""
    return Error(message, grpc.StatusCode.INTERNAL, "INTERNAL")


def _is_temporary(error: Error) -> bool:
    # A proxy that gives up on a stream resets it, and gRPC's status then depends on the proxy.
    was_reset = not error.code and (
        error.status == grpc.StatusCode.INTERNAL or "RST_STREAM" in str(error)
    )
    return was_reset or error.status == grpc.StatusCode.UNAVAILABLE or error.retry_after > 0


class RetryBudget:
    """Decides how long one operation is retried while the service is down or busy."""

    def __init__(
        self, seconds: float, timeout: float | None, sleep: Callable[[float], Awaitable[None]]
    ) -> None:
        self._seconds, self._sleep = seconds, sleep
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._failing_since: float | None = None

    def timeout(self) -> float | None:
        """Returns the seconds left until the operation's deadline, if it has one."""
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    def progress(self) -> None:
        self._failing_since = None

    def without_progress(self) -> "RetryBudget":
        """Returns a budget with this deadline, for a call whose answer is no sign of progress."""
        return RetryBudget(self._seconds, self.timeout(), self._sleep)

    async def retry(self, attempt: Callable[[], Awaitable[_Result]]) -> _Result:
        """Repeats `attempt` until it succeeds, fails for good, or has used up the budget."""
        while True:
            try:
                result = await attempt()
            except Error as error:
                await self.wait_or_raise(error)
            else:
                self.progress()
                return result

    async def wait_or_raise(self, error: Error) -> None:
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        waited, left = now - self._failing_since, self.timeout()
        pause = max(error.retry_after, min(waited, 2.0), 0.05) * random.uniform(1, 1.5)
        is_too_late = waited + pause > self._seconds or (left is not None and pause > left)
        if is_too_late or not _is_temporary(error):
            raise error from None
        await self._sleep(pause)
