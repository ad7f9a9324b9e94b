import contextlib
import hashlib
import pickle
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from proofmill import Claim, Client, Error
from proofmill._channel import is_local
from proofmill.v1.proof_service_pb2 import (
    DEVICE_CPU,
    DEVICE_GPU,
    JOB_STATE_CANCELLED,
    JOB_STATE_SUCCEEDED,
)


def claim(file, message, **more):
    return Claim(file, "sha256", [hashlib.sha256(message).hexdigest()], **more)


def test_a_proof_past_grpcs_default_limit_is_fetched_and_verifies(service):
    message = b"x" * 500
    with Client(service.start()) as client:
        proof = client.prove("sha256", message, context=b"nonce", priority="high")
        assert len(proof.file) == proof.job.proof_bytes > 4 << 20
        assert client.verify(claim(proof.file, message, context=b"nonce"))
        verdict = client.verify(claim(proof.file, message))
        assert not verdict and verdict.checked and verdict.reason_code == "STATEMENT_MISMATCH"


def test_a_small_proof_is_made_and_verified_under_vole(service):
    with Client(service.start()) as client:
        proof = client.prove("sha256", b"abc", system="vole", params={"size": "small"})
        assert len(proof.file) < 12_500
        assert client.verify(claim(proof.file, b"abc", system="vole"))
        assert not client.verify(claim(proof.file, b"abd", system="vole"))


def test_a_job_is_proved_on_the_device_that_it_names(service):
    with Client(service.start()) as client:
        for name, device in (("cpu", DEVICE_CPU), ("gpu", DEVICE_GPU)):
            assert client.prove("sha256", b"a", device=name).job.device == device


def test_a_range_proof_gets_random_blindings_that_come_back_with_it(service):
    with Client(service.start()) as client:
        proof = client.prove("range", {"values": [7, 7]})
        commitments = list(proof.job.statement.public_values)
        assert commitments[0] != commitments[1] and proof.blindings[0] not in repr(proof)
        again = client.prove("range", {"values": [7, 7], "blindings": proof.blindings})
        assert again.job.statement.public_values == commitments and not again.blindings
        with pytest.raises(ValueError, match="draw_blindings"):
            client.prove("range", {"values": [7]}, idempotency_key="key")


def test_only_this_machine_or_an_explicit_url_goes_without_tls(service):
    assert all(map(is_local, ["127.0.0.1:1", "localhost:1", "[::1]:1", "unix:/a"]))
    assert not any(map(is_local, ["192.0.2.1:1", "api:1", "dns:///api:1", "https://localhost:1"]))
    address = service.start()
    with Client(f"http://{address}") as client:
        assert client.prove("sha256", b"a").file
    with Client(f"https://{address}", retry_seconds=0) as client, pytest.raises(Error) as caught:
        client.submit("sha256", b"a")
    assert caught.value.status == grpc.StatusCode.UNAVAILABLE


def test_a_job_is_submitted_waited_for_and_downloaded(service):
    with Client(service.start()) as client:
        job = client.submit("sha256", b"a", security_bits=40, idempotency_key="key")
        assert client.submit("sha256", b"a", security_bits=40, idempotency_key="key").id == job.id
        assert client.wait(job.id).state == JOB_STATE_SUCCEEDED
        file = client.download(job.id)
        assert client.verify(claim(file, b"a", min_security_bits=40))
        assert client.verify(claim(file, b"a")).reason_code == "INSUFFICIENT_SECURITY"


def test_a_registered_circuit_proves_and_a_batch_answers_each_claim(service, root):
    def files(name):
        return [
            root / "proofs/groth16/fixtures" / name / f"circuit.{kind}" for kind in ("zkey", "wasm")
        ]

    with Client(service.start()) as client:
        assert client.register_circuit("product", *files("multiplier")).kind == "zkey"
        file = client.prove("product", {"a": 3, "b": 11}).file
        claims = [
            Claim(file, "product", ["33"]),
            Claim(file, "product", ["34"]),
            Claim(file, "other", ["33"]),
        ]
        verdicts = client.verify_batch(claims * 20)
        assert [(bool(v), v.checked) for v in verdicts] == [
            (True, True),
            (False, True),
            (False, False),
        ] * 20
        assert client.verify_batch([]) == []

        client.register_circuit("product", *files("range"), replace=True)
        with pytest.raises(Error, match="assert failed") as caught:
            client.prove("product", {"value": 200, "low": 18, "high": 130})
        assert caught.value.code == "FALSE_WITNESS" and caught.value.job_id
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (str(copy), vars(copy)) == (str(caught.value), vars(caught.value))
        with pytest.raises(FileNotFoundError):
            client.register_circuit("half", files("multiplier")[0], "missing.wasm")
        assert [
            circuit["name"] for circuit in service.run("circuits", "list") if circuit["name"]
        ] == ["product"]


def test_an_error_has_its_code_and_field_and_no_secret(service):
    key = service.run("keys", "create", "--tenant", "acme")[0]["key"]
    address = service.start("--auth", "keys")
    with Client(address) as stranger, pytest.raises(Error) as caught:
        stranger.prove("sha256", b"a")
    assert caught.value.status == grpc.StatusCode.UNAUTHENTICATED
    with Client(address, api_key=key) as client:
        with pytest.raises(Error) as caught:
            client.prove("sha256", b"my secret", public_values=["00" * 32])
        assert (caught.value.code, caught.value.field) == ("FALSE_WITNESS", "job.witness")
        assert "my secret" not in repr(caught.value)
        with pytest.raises(TypeError, match="encode"):
            client.prove("sha256", "text")


def test_a_job_goes_on_past_a_timeout_and_a_full_queue_is_waited_out(service):
    address = service.start("--workers", "0", "--max-queued-jobs", "1")
    with (
        Client(address) as client,
        Client(address, retry_seconds=0) as hasty,
        ThreadPoolExecutor() as pool,
    ):
        with pytest.raises(Error) as late:
            client.prove("sha256", b"a", timeout=3)
        assert late.value.status == grpc.StatusCode.DEADLINE_EXCEEDED
        with pytest.raises(Error) as full:
            hasty.submit("sha256", b"b")
        assert full.value.code == "QUEUE_FULL" and full.value.retry_after > 0
        waiting = pool.submit(client.submit, "sha256", b"b")
        time.sleep(0.5)
        assert client.cancel(late.value.job_id).state == JOB_STATE_CANCELLED
        assert waiting.result().id != late.value.job_id


def test_a_silent_server_and_a_bad_claim_are_errors(service):
    with Client(service.start(), timeout=2) as client:
        with pytest.raises(TypeError):
            client.verify_batch([claim("text", b"a")])
        service.process.send_signal(signal.SIGSTOP)
        with pytest.raises(Error) as caught:
            client.submit("sha256", b"a")
    assert caught.value.status == grpc.StatusCode.DEADLINE_EXCEEDED


def test_a_wait_outlasts_a_restart(service):
    with Client(service.start("--workers", "0")) as client, ThreadPoolExecutor() as pool:
        proving = pool.submit(client.prove, "sha256", b"a")
        while not service.run("jobs", "list"):
            time.sleep(0.05)
        service.kill()
        service.start()
        assert client.verify(claim(proving.result().file, b"a"))
    assert len(service.run("jobs", "list")) == 1


def test_a_submission_whose_reply_is_lost_makes_one_job(service):
    host, port = service.start().split(":")
    listener, lost = socket.create_server(("127.0.0.1", 0)), threading.Event()

    def pump(source, sink):
        with source, contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if (
                    sink.getsockname() == listener.getsockname()
                    and b"zkboo" in data
                    and not lost.is_set()
                ):
                    lost.set()
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def proxy():
        for _ in range(2):
            near, far = listener.accept()[0], socket.create_connection((host, int(port)))
            for ends in [(near.dup(), far), (far.dup(), near)]:
                threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=proxy, daemon=True).start()
    with listener, Client(f"127.0.0.1:{listener.getsockname()[1]}") as client:
        job = client.submit("sha256", b"a")
    assert lost.is_set()
    assert [each["id"] for each in service.run("jobs", "list")] == [job.id]


def test_a_wait_resumes_after_a_proxy_has_ended_its_stream(service, tmp_path):
    upstream = service.start("--workers", "0")
    (tmp_path / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; error_log error.log; events {{}}
        http {{
            access_log off;
            client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
            uwsgi_temp_path .; scgi_temp_path .;
            server {{
                listen unix:{tmp_path}/socket http2;
                location / {{ grpc_pass {upstream}; grpc_read_timeout 1s; }}
            }}
        }}"""
    )
    log = tmp_path / "error.log"
    log.touch()
    nginx = subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", log])
    try:
        with Client(f"unix:{tmp_path}/socket") as client, ThreadPoolExecutor() as pool:
            job = client.submit("sha256", b"a")
            waiting = pool.submit(client.wait, job.id, timeout=60)
            while log.read_text().count("upstream timed out") < 2 and not waiting.done():
                time.sleep(0.05)
            client.cancel(job.id)
            assert waiting.result().state == JOB_STATE_CANCELLED
    finally:
        nginx.kill()
        nginx.wait()
