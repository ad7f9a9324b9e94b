"""What a tenant has used, and why its jobs are waiting."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from proofmill import AsyncClient, Client, Error, JobFilter, JobRequest


def test_daily_usage_outlasts_its_jobs_and_includes_both_days(service):
    with Client(service.start()) as client:
        job = client.prove("sha256", b"a").job
        assert client.delete_many(JobFilter(all=True)) == 1
        day, one_day = job.end_time.ToDatetime().date(), timedelta(days=1)
        (row,) = client.daily_usage()
        assert (row.day, row.circuit_name, row.jobs_succeeded) == (str(day), "sha256", 1)
        assert row.proof_bytes == job.proof_bytes
        assert row.cpu_seconds == job.cpu_seconds > 0
        assert list(client.daily_usage(day, str(day))) == [row]
        assert list(client.daily_usage(since=day + one_day)) == []
        assert list(client.daily_usage(until=day - one_day)) == []
        with pytest.raises(Error) as caught:
            list(client.daily_usage(since="May"))
        assert (caught.value.code, caught.value.field) == ("INVALID_FIELD", "since")
        with pytest.raises(TypeError, match="until is a whole day"):
            list(client.daily_usage(until=datetime.now(UTC)))


def test_daily_usage_reads_every_page(service, tmp_path):
    file, names = tmp_path / "double.zk", [f"circuit-{number:03}" for number in range(101)]
    file.write_text("secret a: u8\npublic b = a + a")

    async def main():
        async with AsyncClient(service.start("--workers", "0")) as client:
            for name in names:
                await client.register_circuit(name, file)
            await client.submit_batch(JobRequest(name, {"a": 1}) for name in names)
            await client.cancel_many(JobFilter(all=True))
            return [(row.circuit_name, row.jobs_cancelled) async for row in client.daily_usage()]

    assert sorted(asyncio.run(main())) == [(name, 1) for name in names]


def test_a_queued_job_says_why_it_is_waiting_only_when_asked(service):
    with Client(service.start("--workers", "0")) as client:
        job = client.submit("sha256", b"a")
        assert not client.get(job.id).HasField("wait_reason")
        explained = client.get(job.id, explain=True)
        assert (explained.wait_reason.code, explained.queue_position) == ("NO_WORKER", 0)
