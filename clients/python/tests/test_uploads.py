"""Large circuits and witnesses, over connections that break."""

import asyncio
import socket
import socketserver
import struct
import threading
from contextlib import suppress

import pytest

from proofmill import AsyncClient, Client, Error, JobRequest

# No connection carries this much, so a larger file arrives only if its upload is resumed.
CUT_AFTER = 24 << 20
LARGE = 26 << 20


@pytest.fixture
def breaking_proxy(service):
    """The address of a proxy that cuts each connection, and a list of the cuts so far."""
    host, port = service.start("--max-request-bytes", "2MiB").split(":")
    cuts = []

    def copy(source, target):
        sent = 0
        with suppress(OSError):
            while sent < CUT_AFTER and (data := source.recv(1 << 16)):
                target.sendall(data)
                sent += len(data)
        if sent >= CUT_AFTER:
            cuts.append(sent)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((host, int(port))) as api:
                threading.Thread(target=copy, args=(api, self.request), daemon=True).start()
                copy(self.request, api)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield "{}:{}".format(*proxy.server_address), cuts
        proxy.shutdown()


@pytest.fixture
def multiplier(root):
    return root / "proofs/groth16/fixtures/multiplier"


def padded(path, padding):
    """A file of snarkjs's, made larger by a section that nobody reads."""
    file = bytearray(path.read_bytes())
    file[8] += 1
    return bytes(file + struct.pack("<IQ", 63, padding) + bytes(padding))


def test_the_upload_of_a_circuit_goes_on_after_a_break(breaking_proxy, multiplier, tmp_path):
    (address, cuts), key = breaking_proxy, tmp_path / "large.zkey"
    key.write_bytes(padded(multiplier / "circuit.zkey", LARGE))
    with Client(address) as client:
        client.register_circuit("product", key, multiplier / "circuit.wasm")
        assert cuts
        assert client.prove("product", {"a": 3, "b": 11}).job.statement.public_values == ["33"]


def test_the_upload_of_a_witness_goes_on_after_a_break(breaking_proxy, multiplier):
    (address, cuts), witness = breaking_proxy, padded(multiplier / "witness.wtns", LARGE)

    async def prove():
        async with AsyncClient(address) as client:
            await client.register_circuit("product", multiplier / "circuit.zkey")
            return await client.prove("product", witness)

    assert asyncio.run(prove()).job.statement.public_values == ["33"]
    assert cuts


def test_batches_upload_their_witnesses_and_a_refusal_leaves_nothing(service, multiplier):
    witness = padded(multiplier / "witness.wtns", 16 << 20)
    with Client(service.start("--max-request-bytes", "2MiB")) as client:
        with pytest.raises(Error) as refusal:
            client.submit_batch([JobRequest("product", witness)])
        assert (refusal.value.code, client.usage().stored_bytes) == ("CIRCUIT_NOT_FOUND", 0)
        client.register_circuit("product", multiplier / "circuit.zkey")
        ((_, proof),) = client.prove_many([JobRequest("product", witness)])
        assert proof.job.statement.public_values == ["33"]
