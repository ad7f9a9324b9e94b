"""The feed of ended jobs, and the methods for many jobs."""

import hashlib
import itertools
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import grpc
import pytest

from proofmill import (
    Claim,
    Client,
    Error,
    JobFilter,
    JobRequest,
    Proof,
    _batches,
    _proving,
    _waiting,
)
from proofmill._blocking import BlockingTransport, run
from proofmill.v1.proof_service_pb2 import JOB_STATE_CANCELLED, JOB_STATE_SUCCEEDED

QUICK = {"repetitions": 1}
RECONNECT_SOON = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]


@pytest.fixture
def calls(monkeypatch):
    """Counts the calls that clients make, by method."""
    counts, stream = Counter(), BlockingTransport.stream

    def counting(transport, method, *rest):
        counts[method.partition("/")[2]] += 1
        return stream(transport, method, *rest)

    monkeypatch.setattr(BlockingTransport, "stream", counting)
    return counts


def connect(address):
    return Client(address, options=RECONNECT_SOON)


def message(number):
    return b"secret %d" % number


def digest(number):
    return hashlib.sha256(message(number)).hexdigest()


def job(number, **options):
    return JobRequest("sha256", message(number), **{**QUICK, **options})


def submit(client, count):
    return [client.submit("sha256", message(number), **QUICK).id for number in range(count)]


def assert_all_proved(results, numbers):
    """Each of the numbers has one result, which is the proof of that number's message."""
    assert sorted(index for index, _ in results) == list(numbers)
    for index, proof in results:
        assert isinstance(proof, Proof), proof
        assert proof.job.statement.public_values == [digest(index)]
        assert len(proof.file) == proof.job.proof_bytes > 0


def read_ids(feed, count):
    ids = []
    while len(ids) < count:
        ids += [ended.job.id for ended in next(feed).jobs]
    return ids


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def all_ids(client):
    return [each.id for each in client.get_many(JobFilter(all=True))]


def test_a_job_is_deleted_after_its_own_retention(service):
    with connect(service.start()) as client:
        kept = client.prove("sha256", b"a", retention=timedelta(hours=1), **QUICK).job.id
        for retention in (1, 1.5, timedelta(seconds=1)):
            client.submit("sha256", b"a", retention=retention, **QUICK)
        until(lambda: all_ids(client) == [kept])
        for retention in (0, 0.5, -1):
            with pytest.raises(Error) as caught:
                client.submit("sha256", b"a", retention=retention)
            assert (caught.value.code, caught.value.field) == ("INVALID_FIELD", "job.retention")


def test_the_feed_starts_at_the_oldest_job_or_now_or_at_a_cursor(service):
    with connect(service.start()) as client:
        first = client.prove("sha256", b"a", **QUICK)
        with client.watch_ended(from_now=True, with_proofs=True, timeout=60) as feed:
            start = feed.cursor
            second = client.prove("sha256", b"b", **QUICK)
            reply = next(feed)
            assert [(each.job, each.proof) for each in reply.jobs] == [(second.job, second.file)]
            assert feed.cursor == reply.cursor != start
        assert next(feed, None) is None
        third = client.prove("sha256", b"c", **QUICK)
        ids = [proof.job.id for proof in (first, second, third)]
        for cursor, rest in [(None, ids), (start, ids[1:]), (reply.cursor, ids[2:])]:
            with client.watch_ended(cursor, timeout=60) as feed:
                assert read_ids(feed, len(rest)) == rest
        with pytest.raises(Error) as caught:
            client.watch_ended("not a cursor")
        assert caught.value.field == "cursor"


def test_the_feed_outlasts_a_restart_with_no_job_missed_or_repeated(service, calls):
    address = service.start("--lease", "3")
    with connect(address) as client, client.watch_ended(from_now=True, timeout=60) as feed:
        ids = submit(client, 100)
        seen = read_ids(feed, 1)
        service.kill()
        service.start()
        ids += submit(client, 100)
        seen += read_ids(feed, len(ids) - len(seen))
    assert sorted(seen) == sorted(ids) and calls["WatchEndedJobs"] > 1


def test_ids_select_jobs_in_as_many_calls_as_the_service_needs(service, calls):
    with connect(service.start("--workers", "0", "--max-batch", "7")) as client:
        other, *ids = submit(client, 31)
        asked = [*ids, ids[0].upper(), str(uuid.uuid4())]
        assert sorted(each.id for each in client.get_many(asked)) == sorted(ids)
        assert calls["BatchGetJobs"] <= 8
        assert client.delete_many(asked) == 0
        assert client.cancel_many(iter(asked)) == 30
        assert client.cancel_many(asked) == 0
        assert client.delete_many(asked) == 30
        assert all_ids(client) == [other]


def test_ids_past_the_default_batch_are_sent_in_chunks(service, calls):
    with connect(service.start("--workers", "0")) as client:
        first, last = submit(client, 2)
        unknown = (str(uuid.uuid4()) for _ in range(20_000))
        assert client.cancel_many([first, *unknown, last]) == 2
    assert calls["BatchCancelJobs"] == 3


def test_a_filter_selects_by_state_and_age(service):
    with connect(service.start("--workers", "0")) as client:
        old = submit(client, 2)
        time.sleep(0.01)
        between = datetime.now(UTC)
        new = submit(client, 3)
        assert client.cancel_many(JobFilter(created_before=between)) == 2
        assert {each.id for each in client.get_many(JobFilter(state="queued"))} == set(new)
        assert {each.id for each in client.get_many(JobFilter(state="cancelled"))} == set(old)
        assert client.delete_many(JobFilter(state="failed")) == 0
        assert client.cancel_many(JobFilter(all=True)) == 3
        assert client.delete_many(JobFilter(all=True)) == 5


def test_a_filter_selects_by_circuit_labels_and_time(service):
    with connect(service.start("--workers", "0")) as client:
        old = client.submit("sha256", b"a", labels={"team": "a", "run": "1"})
        time.sleep(0.01)
        between = datetime.now(UTC)
        second = client.submit("sha256", b"a", labels={"team": "a", "run": "2"})
        other = client.submit("sha1", b"a")
        assert (old.circuit_name, dict(old.labels)) == ("sha256", {"team": "a", "run": "1"})
        for wanted, jobs in [
            (JobFilter(circuit_name="sha1"), [other]),
            (JobFilter(labels={"team": "a"}), [second, old]),
            (JobFilter(labels={"team": "a", "run": "1"}), [old]),
            (JobFilter(labels={"run": ""}), []),
            (JobFilter(created_since=between), [other, second]),
            (JobFilter(created_since=between, circuit_name="sha256", state="queued"), [second]),
            (JobFilter(all=True), [other, second, old]),
        ]:
            assert list(client.list_jobs(wanted)) == list(client.get_many(wanted)) == jobs
        assert client.cancel_many(JobFilter(labels={"team": "a"})) == 2
        assert client.delete_many(JobFilter(labels={"run": "2"})) == 1


def test_nothing_selects_every_job_by_accident(service):
    with connect(service.start("--workers", "0")) as client:
        ended, queued = submit(client, 2)
        client.cancel(ended)
        assert client.cancel_many([]) == client.delete_many([]) == 0
        assert list(client.get_many([])) == client.wait_many([]) == []
        for bad in (None, "", queued):
            with pytest.raises(TypeError):
                client.cancel_many(bad)
        with pytest.raises(TypeError):
            client.cancel_many(JobFilter(labels={"run": None}))
        with pytest.raises(ValueError, match="item 1 is not a job id"):
            client.delete_many([ended, ""])
        assert [each.id for each in client.get_many(JobFilter(state="queued"))] == [queued]
        assert len(all_ids(client)) == 2
    for fields, reason in [
        ({}, "all=True"),
        ({"state": None}, "all=True"),
        ({"state": "failed", "all": True}, "all=True"),
        ({"state": "unspecified"}, "one of"),
        ({"created_before": datetime(2020, 1, 1)}, "time zone"),
        ({"created_since": datetime(2020, 1, 1)}, "time zone"),
        ({"circuit_name": ""}, "circuit_name is empty"),
        ({"circuit_name": "", "state": "failed"}, "circuit_name is empty"),
        ({"labels": {}}, "labels is empty"),
        ({"labels": {"run": "1"}, "all": True}, "all=True"),
    ]:
        with pytest.raises(ValueError, match=reason):
            JobFilter(**fields)


def test_getting_jobs_resumes_without_repeating_one(service, monkeypatch):
    stream = BlockingTransport.stream

    async def broken_once(*arguments):
        monkeypatch.undo()
        reply = await anext(stream(*arguments))
        del reply.jobs[2:]
        yield reply
        raise Error("the connection was lost", grpc.StatusCode.UNAVAILABLE)

    with connect(service.start("--workers", "0")) as client:
        ids = submit(client, 5)
        monkeypatch.setattr(BlockingTransport, "stream", broken_once)
        assert sorted(all_ids(client)) == sorted(ids)


def test_waiting_for_many_jobs_takes_a_few_calls_and_outlasts_a_restart(service, calls):
    with connect(service.start("--workers", "0")) as client, ThreadPoolExecutor() as pool:
        ids = submit(client, 100)
        client.cancel(ids[0])
        with pytest.raises(Error) as late:
            client.wait_many(ids, timeout=0.5)
        assert late.value.status == grpc.StatusCode.DEADLINE_EXCEEDED
        unknown = str(uuid.uuid4())
        with pytest.raises(Error) as missing:
            client.wait_many([*ids, unknown], timeout=60)
        assert (missing.value.code, missing.value.job_id) == ("JOB_NOT_FOUND", unknown)

        calls.clear()
        waiting = pool.submit(client.wait_many, [*ids, ids[1]], timeout=60)
        until(lambda: calls["BatchGetJobs"])
        service.kill()
        service.start()
        jobs = waiting.result()
    assert [each.id for each in jobs] == [*ids, ids[1]]
    assert [each.state for each in jobs] == [JOB_STATE_CANCELLED] + [JOB_STATE_SUCCEEDED] * 100
    assert set(calls) == {"WatchEndedJobs", "BatchGetJobs"} and calls.total() < 40


def test_thousands_of_jobs_are_proved_with_two_calls(service, calls):
    with connect(service.start()) as client:
        results = list(client.prove_many(map(job, range(2000)), timeout=120))
        assert calls == {"WatchEndedJobs": 1, "BatchSubmitJobs": 1}
        assert_all_proved(results, range(2000))
        index, proof = results[-1]
        assert client.verify(Claim(proof.file, "sha256", [digest(index)], min_security_bits=0))
        assert list(client.prove_many([])) == []


@pytest.mark.parametrize("limit, value", [("MAX_BATCH_JOBS", 20), ("MAX_BATCH_BYTES", 1200)])
def test_about_two_batches_are_read_ahead_of_the_results(service, monkeypatch, limit, value):
    for module in (_batches, _proving):
        monkeypatch.setattr(module, limit, value)
    numbers, read, ahead = range(300), [], []

    def endless():
        for number in itertools.count():
            read.append(number)
            yield job(number)

    with connect(service.start()) as client:
        for done, (_, proof) in zip(
            numbers, client.prove_many(endless(), timeout=60), strict=False
        ):
            assert isinstance(proof, Proof)
            ahead.append(len(read) - done)
    assert 20 < max(ahead) <= 41


def test_proving_outlasts_a_restart_in_mid_stream(service, calls):
    # The jobs that were running wait for their leases to end.
    with connect(service.start("--lease", "3")) as client:
        proving = client.prove_many(map(job, range(1500)), timeout=120)
        results = [next(proving)]
        service.kill()
        service.start()
        results += proving
        assert_all_proved(results, range(1500))
        assert len(all_ids(client)) == 1500 and calls["WatchEndedJobs"] > 1


def test_a_slow_consumer_loses_its_connection_and_resumes(service, calls):
    # A fixed window keeps gRPC from buffering all the proofs for the reader.
    address = service.start("--idle-timeout", "1s")
    with Client(address, options=[("grpc.http2.bdp_probe", 0)]) as client:
        proving = client.prove_many((job(n, repetitions=40) for n in range(200)), timeout=120)
        results = [next(proving)]
        with connect(address) as other:
            other.wait_many(all_ids(other), timeout=60)
        time.sleep(3)
        results += proving
    assert_all_proved(results, range(200))
    assert calls["WatchEndedJobs"] > 1


def test_a_batch_whose_reply_is_lost_makes_each_job_once(service, monkeypatch):
    call_once = BlockingTransport.call_once

    async def lose_the_reply(*arguments):
        monkeypatch.undo()
        client.wait((await call_once(*arguments)).jobs[0].id)
        raise Error("the connection was lost", grpc.StatusCode.UNAVAILABLE)

    with connect(service.start()) as client:
        monkeypatch.setattr(BlockingTransport, "call_once", lose_the_reply)
        assert_all_proved(list(client.prove_many(map(job, range(200)), timeout=60)), range(200))
        assert len(all_ids(client)) == 200


def test_a_bad_job_gets_its_own_error_and_the_others_are_proved(service, calls):
    jobs = [job(number) for number in range(200)]
    jobs[0] = JobRequest("nope", message(0))
    jobs[70] = job(70, public_values=["00" * 32])
    jobs[71] = job(71, repetitions=1_000_000)
    jobs[199] = job(199, idempotency_key="taken")
    with connect(service.start()) as client:
        client.submit("sha256", b"another", idempotency_key="taken")
        results = list(client.prove_many(jobs, timeout=60))
    errors = {index: each for index, each in results if isinstance(each, Error)}
    assert {index: error.code for index, error in errors.items()} == {
        0: "CIRCUIT_NOT_FOUND",
        70: "FALSE_WITNESS",
        71: "LIMIT_EXCEEDED",
        199: "IDEMPOTENCY_KEY_REUSED",
    }
    assert errors[70].field == "job.witness" and "jobs[" not in str(errors[70])
    assert "secret" not in repr([jobs, errors]) and calls["BatchSubmitJobs"] < 40
    proved = [each for each in results if each[0] not in errors]
    assert_all_proved(proved, [number for number in range(200) if number not in errors])


def test_an_error_that_is_not_about_one_job_is_raised(service):
    key = service.run("keys", "create", "--tenant", "acme")[0]["key"]
    address = service.start("--auth", "keys", "--workers", "0")
    with Client(address) as stranger, pytest.raises(Error) as caught:
        next(stranger.prove_many([job(0)]))
    assert caught.value.code == "BAD_API_KEY"
    with Client(address, api_key=key) as client:
        with pytest.raises(TypeError, match="item 1"):
            next(client.prove_many([job(0), JobRequest("sha256", "text")]))
        with pytest.raises(Error) as caught:
            next(client.prove_many([job(0)], timeout=0.5))
        assert caught.value.status == grpc.StatusCode.DEADLINE_EXCEEDED


@pytest.mark.parametrize(
    "limit", [("--max-batch", "40"), ("--max-queued-jobs", "100"), ("--max-request-bytes", "4096")]
)
def test_batches_shrink_to_the_services_limits(service, calls, limit):
    with connect(service.start(*limit)) as client:
        assert_all_proved(list(client.prove_many(map(job, range(300)), timeout=60)), range(300))
    assert 3 < calls["BatchSubmitJobs"] < 50


def test_batches_shrink_until_their_labels_fit_in_a_reply(service, calls):
    labels = {"note": "x" * 1020}
    jobs = [job(number, labels=labels) for number in range(4000)]
    jobs.append(job(4000, labels={"note": "x" * 1021}))
    with connect(service.start()) as client:
        results = dict(client.prove_many(jobs, timeout=120))
    error = results.pop(4000)
    assert (error.code, error.field) == ("INVALID_FIELD", "job.labels")
    assert_all_proved(results.items(), range(4000))
    assert all(proof.job.labels == labels for proof in results.values())
    assert 2 < calls["BatchSubmitJobs"] < 10


def test_a_full_queue_is_waited_out_for_as_long_as_our_own_jobs_fill_it(service, calls):
    address = service.start("--workers", "0", "--max-queued-jobs", "2")
    with Client(address, retry_seconds=3) as client, ThreadPoolExecutor() as pool:
        proving = pool.submit(list, client.prove_many(map(job, range(4)), timeout=60))
        # The batch of four is too large, its first half is accepted, and its second half waits.
        until(lambda: calls["BatchSubmitJobs"] == 3)
        time.sleep(4)
        assert calls["BatchSubmitJobs"] == 3 and not proving.done()
        until(lambda: client.cancel_many(JobFilter(all=True)) == 0 and proving.done())
    results = dict(proving.result())
    assert [results[index].code for index in range(4)] == ["JOB_CANCELLED"] * 4
    assert len({error.job_id for error in results.values()}) == 4


def test_storage_that_stays_full_is_an_error_after_the_proofs_that_fit(service):
    results = []
    address = service.start("--max-stored-bytes", "200000")
    with Client(address, retry_seconds=2) as client:
        with pytest.raises(Error) as caught:
            for result in client.prove_many(map(job, range(200)), timeout=60):
                results.append(result)
        assert caught.value.code == "STORAGE_FULL"
        assert 0 < len(results) == len(all_ids(client))
    assert_all_proved(results, range(len(results)))


def test_a_key_can_name_a_job_that_has_ended_or_that_another_item_shares(service):
    with connect(service.start()) as client:
        old = client.prove("sha256", message(0), idempotency_key="old", **QUICK)
        jobs = [job(0, idempotency_key="old"), job(1, idempotency_key="new")] * 2
        results = dict(client.prove_many(jobs, timeout=60))
    assert results[0] == results[2] == old and results[1] == results[3] != old


def test_a_proof_that_is_too_large_for_the_feed_is_downloaded(service, calls):
    with connect(service.start()) as client:
        results = list(client.prove_many([job(0, repetitions=500), job(1)], timeout=60))
    assert_all_proved(results, range(2))
    assert len(dict(results)[0].file) > 1 << 20 and calls["DownloadProof"] == 1


def test_a_job_that_fails_on_a_worker_yields_its_error(service, root):
    files = [root / f"proofs/groth16/fixtures/range/circuit.{kind}" for kind in ("zkey", "wasm")]
    jobs = [JobRequest("age", {"value": value, "low": 18, "high": 130}) for value in (200, 30)]
    with connect(service.start()) as client:
        client.register_circuit("age", *files)
        results = dict(client.prove_many(jobs, timeout=60))
    assert results[0].code == "FALSE_WITNESS" and results[0].job_id and results[1].file


def test_a_job_that_is_deleted_unseen_is_not_awaited_for_ever(service, monkeypatch):
    monkeypatch.setattr(_batches, "MAX_BATCH_JOBS", 1)
    ids = []

    def jobs():
        yield job(0)
        # The job ends and is deleted while no service runs, so the feed cannot report the job.
        ids.extend(all_ids(client))
        service.kill()
        service.run("jobs", "cancel", *ids)
        service.run("jobs", "delete", *ids)
        service.start("--workers", "0")

    with connect(service.start("--workers", "0")) as client:
        ((index, error),) = client.prove_many(jobs(), timeout=60)
    assert (index, error.code, [error.job_id]) == (0, "JOB_NOT_FOUND", ids)


def test_a_deleted_job_is_noticed_although_other_jobs_keep_the_feed_busy(service, monkeypatch):
    monkeypatch.setattr(_waiting, "_CHECK_AFTER_SECONDS", 0)
    with connect(service.start()) as client, client.watch_ended(from_now=True, timeout=10) as feed:
        submit(client, 1)
        transport, deleted = client._calls._transport, str(uuid.uuid4())
        ((job_id, error),) = run(
            _waiting.next_to_end(transport, feed._feed, {deleted}, transport.call_budget())
        )
    assert (job_id, error.code) == (deleted, "JOB_NOT_FOUND")


def test_each_range_proof_gets_its_own_blindings(service):
    with connect(service.start()) as client:
        results = dict(client.prove_many([JobRequest("range", {"values": [7]})] * 2, timeout=60))
        assert results[0].blindings != results[1].blindings
        for proof in results.values():
            again = client.prove("range", {"values": [7], "blindings": proof.blindings})
            assert again.job.statement.public_values == proof.job.statement.public_values
        with pytest.raises(ValueError, match="draw_blindings"):
            next(client.prove_many([JobRequest("range", {"values": [7]}, idempotency_key="key")]))
