"""Reads the tenant's ledger, which records what the tenant has used."""

from collections.abc import AsyncGenerator
from datetime import date, datetime

from proofmill._transport import Transport
from proofmill.v1 import proof_service_pb2 as proofs


async def list_daily(
    transport: Transport, since: date | str | None, until: date | str | None
) -> AsyncGenerator[proofs.DailyUsage, None]:
    method, reply = "ProofService/ListDailyUsage", proofs.ListDailyUsageResponse
    request = proofs.ListDailyUsageRequest(since=_day("since", since), until=_day("until", until))
    while True:
        page = await transport.call(method, request, reply)
        for row in page.usage:
            yield row
        if not page.next_page_token:
            return
        request.page_token, request.page_size = page.next_page_token, 1000


def _day(name: str, day: date | str | None) -> str | None:
    # To Python, a datetime is a date. Dropping its time would count more than the caller asked for.
    if isinstance(day, datetime):
        raise TypeError(f"{name} is a whole day in UTC, so give a date and not a datetime")
    return day.isoformat() if isinstance(day, date) else day
