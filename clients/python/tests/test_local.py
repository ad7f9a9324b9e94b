"""Proving and verifying with no service."""

import json
import os
from dataclasses import replace

import grpc
import pytest

from proofmill import Claim, Error, local


@pytest.fixture(autouse=True)
def command(monkeypatch, binary, tmp_path):
    """Nothing may be left in the working folder, or sent to a server that a variable names."""
    monkeypatch.setenv("PATH", str(binary.parent), prepend=os.pathsep)
    monkeypatch.setenv("PROOFMILL_SERVER", "http://127.0.0.1:1")
    monkeypatch.chdir(tmp_path)
    yield
    assert list(tmp_path.iterdir()) == []


def test_a_proof_shows_only_its_own_statement(root):
    circuit, witness = root / "examples/zk/adult.zk", root / "examples/zk/adult.json"
    proof = local.prove(circuit, json.loads(witness.read_text()), context=b"-\0")
    claim = Claim(proof.file, str(circuit), proof.job.statement.public_values, context=b"-\0")
    assert local.verify(claim).statement == proof.job.statement and local.verify(claim)
    for other in (
        {"context": b""},
        {"system": "zkboo"},
        {"min_security_bits": 129},
        {"verifier_hash": "0" * 64},
        {"proof": b"junk"},
        {"public_values": ["1", claim.public_values[1]]},
    ):
        verdict = local.verify(replace(claim, **other))
        assert not verdict and verdict.reason_code, other


def test_a_statement_that_is_not_named_gets_no_verdict():
    file = local.prove("sha256", b"").file
    for claim in (Claim(file, "sha256", []), Claim(file, "", []), Claim(b"junk", "sha256", [])):
        with pytest.raises(Error):
            local.verify(claim)
    assert local.verify(Claim(file, "", [], any_statement=True))


def test_circom_and_range_proofs_work(root):
    folder = root / "proofs/groth16/fixtures/multiplier"
    key = str(folder / "verification_key.json")
    proof = local.prove(folder / "circuit.zkey", {"a": 3, "b": 11})
    for file in (proof.file, json.loads((folder / "proof.json").read_text())):
        assert local.verify(Claim(file, key, ["33"])) and not local.verify(Claim(file, key, ["34"]))
    assert len(local.prove("range", {"values": [7]}).blindings) == 1


def test_a_bad_input_is_an_error_without_the_secret():
    with pytest.raises(Error, match="does not give the public values") as refused:
        local.prove("sha256", b"7654321", public_values=["00" * 32])
    assert refused.value.status == grpc.StatusCode.INVALID_ARGUMENT
    with pytest.raises(Error, match="no circuit is named"):
        local.prove("--help", b"")
