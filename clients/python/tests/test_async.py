"""The asyncio client, and the methods that cover the rest of the API in both clients."""

import asyncio
import hashlib
import inspect
import json
import threading

import grpc
import pytest

from proofmill import AsyncClient, Claim, Client, Error, JobRequest
from proofmill.v1.proof_service_pb2 import JOB_STATE_CANCELLED, JOB_STATE_QUEUED

RECONNECT_SOON = [("grpc.max_reconnect_backoff_ms", 100)]


def test_both_clients_have_the_same_methods_and_arguments():
    def methods(client):
        found = inspect.getmembers(client, inspect.isfunction)
        public = [(name, it) for name, it in found if name == "__init__" or name[0] != "_"]
        return {name: inspect.signature(method).parameters for name, method in public}

    assert methods(AsyncClient) == methods(Client)


def test_many_tasks_wait_at_once_with_no_thread_each_and_outlast_a_restart(service):
    client = AsyncClient(service.start("--workers", "0"), options=RECONNECT_SOON)

    async def main():
        async with client:
            messages = [b"%d" % number for number in range(100)]
            proving = asyncio.gather(
                *(client.prove("sha256", it, system="vole") for it in messages)
            )
            while (await client.usage()).queued_jobs < len(messages):
                await asyncio.sleep(0.02)
            assert threading.active_count() < 20
            await asyncio.to_thread(lambda: (service.kill(), service.start()))
            claims = [
                Claim(proof.file, "sha256", [hashlib.sha256(message).hexdigest()], system="vole")
                for proof, message in zip(await proving, messages, strict=True)
            ]
            assert all(await client.verify_batch(claims))
            assert len([job async for job in client.list_jobs()]) == len(messages)

    asyncio.run(asyncio.wait_for(main(), 100))


def test_a_cancelled_task_ends_its_call_and_keeps_its_job(service):
    async def main():
        async with AsyncClient(service.start("--workers", "0", "--max-calls", "1")) as client:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.prove("sha256", b"a"), 1)
            with pytest.raises(Error) as timed_out:
                await client.prove("sha256", b"b", timeout=3)
            assert timed_out.value.status == grpc.StatusCode.DEADLINE_EXCEEDED
            assert (await client.get(timed_out.value.job_id)).state == JOB_STATE_QUEUED
            assert (await client.usage()).queued_jobs == 2

    asyncio.run(main())


def test_the_feed_and_many_proofs_work_on_the_loop(service):
    async def main():
        async with AsyncClient(service.start()) as client:
            async with client.watch_ended(from_now=True) as feed:
                jobs = [JobRequest(name, b"a", system="vole") for name in ("sha256", "nope")]
                results = {index: result async for index, result in client.prove_many(jobs)}
                assert results[1].code == "CIRCUIT_NOT_FOUND"
                (ended,) = (await anext(feed)).jobs
            assert (ended.job, ended.cursor) == (results[0].job, feed.cursor)
            assert await client.wait_many([ended.job.id]) == [ended.job]
            assert await client.delete_many([ended.job.id]) == 1

    asyncio.run(main())


def test_an_upload_on_the_loop_names_a_missing_file_or_an_early_refusal(service, root, tmp_path):
    (tmp_path / "large").write_bytes(bytes(30 << 20))

    async def main():
        async with AsyncClient(service.start(), retry_seconds=0) as client:
            with pytest.raises(FileNotFoundError):
                await client.register_circuit("adult", root / "examples/zk/adult.zk", "missing")
            for _ in range(20):
                with pytest.raises(Error, match="reserved for a built-in"):
                    await client.register_circuit("sha256", tmp_path / "large")
            assert [circuit async for circuit in client.list_circuits()] == []
            assert (await client.register_circuit("a", root / "examples/zk/adult.zk")).kind == "zk"

    asyncio.run(main())


def test_the_feed_goes_on_after_a_read_has_timed_out(service):
    async def main():
        async with (
            AsyncClient(service.start()) as client,
            client.watch_ended(from_now=True) as feed,
        ):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(feed), 0.2)
            job = (await client.prove("sha256", b"a")).job
            return job, await anext(reply.jobs[0].job async for reply in feed if reply.jobs)

    job, from_the_feed = asyncio.run(main())
    assert job == from_the_feed


def test_the_blocking_client_works_inside_a_loop_and_outlasts_that_loop(service):
    async def start():
        results = client.prove_many([JobRequest("sha256", b"a")] * 5)
        next(results)
        return results, client.watch_ended()

    with Client(service.start()) as client:
        results, feed = asyncio.run(start())
        assert len(list(results)) == 4 and next(feed).jobs


def test_a_circom_team_gets_snarkjss_files_and_calldata(service, root):
    folder = root / "proofs/groth16/fixtures/multiplier"
    with Client(service.start()) as client:
        circuit = client.register_circuit("mul", folder / "circuit.zkey", folder / "circuit.wasm")
        assert [client.get_circuit(circuit.verifier_hash)] == list(client.list_circuits())
        key = json.loads(client.download_circuit("mul"))
        assert key["IC"] == json.loads((folder / "verification_key.json").read_text())["IC"]

        job = client.prove("mul", {"a": 2**100, "b": 3}).job
        proof, public = client.export_snarkjs(job.id)
        assert public == [str(3 * 2**100)] and proof["protocol"] == "groth16"
        assert int(json.loads(f"[{client.export_calldata(job.id)}]")[3][0], 16) == 3 * 2**100
        for source in (proof, job):
            assert client.verify(Claim(source, "mul", public))
            assert not client.verify(Claim(source, "mul", ["33"]))
            assert not client.verify(Claim(source, "mul", public, verifier_hash="0" * 64))
        assert client.verify(Claim(job, "", [], any_statement=True)).statement == job.statement

        client.delete_circuit("mul")
        assert list(client.list_circuits()) == []


def test_jobs_are_submitted_together_listed_watched_and_deleted(service):
    with Client(service.start("--workers", "0")) as client:
        with pytest.raises(Error, match=r"jobs\[1\]"):
            client.submit_batch([JobRequest("sha256", b"a"), JobRequest("nope", b"a")])
        jobs = client.submit_batch(JobRequest("sha256", b"a", system="vole") for _ in range(250))
        assert list(client.list_jobs()) == jobs[::-1] and client.usage().queued_jobs == 250

        changes = client.watch(jobs[0].id)
        assert next(changes) == client.get(jobs[0].id) == jobs[0]
        client.cancel(jobs[0].id)
        assert [job.state for job in changes] == [JOB_STATE_CANCELLED]
        client.delete(jobs[0].id)
        assert list(client.list_jobs("cancelled")) == []
