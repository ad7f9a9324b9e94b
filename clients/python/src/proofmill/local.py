"""Proves and verifies on this machine, with no service. The witness never leaves the machine.

These functions run the `proofmill` command, which the engine wheel installs beside this package.
Without that wheel, the command must be on the PATH.

A circuit is the name of a built-in one, or the path of its file. A path has a dot or a slash.
"""

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import grpc

from proofmill._blindings import with_blindings
from proofmill._errors import Error
from proofmill._specs import witness_bytes
from proofmill._types import Claim, Proof, Verdict, Witness
from proofmill.v1.proof_service_pb2 import JOB_STATE_SUCCEEDED, Job
from proofmill.v1.statement_pb2 import Statement

__all__ = ["prove", "verify"]

_INVALID_PROOF, _BAD_INPUT = 1, 2
# These would make the command use a service, or keep the witness in a folder.
_IGNORED_VARIABLES = ("PROOFMILL_SERVER", "PROOFMILL_DATA_DIR", "PROOFMILL_API_", "PROOFMILL_TLS_")


def prove(
    circuit: str | os.PathLike[str],
    witness: Witness,
    *,
    system: str = "",
    params: Mapping[str, str] | None = None,
    public_values: Sequence[str] = (),
    context: bytes = b"",
    security_bits: int | None = None,
) -> Proof:
    """Makes a proof, and checks it. The arguments are those of `Client.prove`."""
    name = circuit if isinstance(circuit, str) else os.path.abspath(circuit)
    witness, blindings = with_blindings(name, witness, {})
    with TemporaryDirectory() as folder:
        flags = _statement_flags(Path(folder), system, params or {}, public_values)
        flags += [f"--context-hex={context.hex()}"]
        flags += [] if security_bits is None else [f"--security={security_bits}"]
        path = Path(folder, "proof")
        fields = _run("prove", [*flags, "--input=-", f"--output={path}", "--", name], witness)
        file = path.read_bytes()
    job = Job(state=JOB_STATE_SUCCEEDED, statement=_statement(fields), proof_bytes=len(file))
    return Proof(job, file, blindings)


def verify(claim: Claim) -> Verdict:
    """Checks a proof file or a proof.json. A false proof is an answer, not an error."""
    if isinstance(claim.proof, Job):
        raise TypeError("only a service holds a job's proof; download the proof first")
    with TemporaryDirectory() as folder:
        flags = _statement_flags(Path(folder), claim.system, claim.params, claim.public_values)
        flags += [f"--circuit={os.fspath(claim.circuit)}"] if claim.circuit else []
        flags += ["--any-statement"] if claim.any_statement else []
        flags += [f"--context-hex={claim.context.hex()}"] if claim.context else []
        if claim.min_security_bits is not None:
            flags += [f"--min-security={claim.min_security_bits}"]
        fields = _run("verify", [*flags, "-"], claim.proof)
    statement = _statement(fields) if fields["circuit"] is not None else None
    pinned = claim.verifier_hash.strip().lower().removeprefix("0x")
    if fields["valid"] and pinned not in ("", fields["verifier_hash"]):
        reason = "the proof is of another circuit: its verifier hash differs"
        return Verdict(False, True, "STATEMENT_MISMATCH", reason, statement)
    code, reason = fields["reason_code"] or "", fields["reason"] or ""
    return Verdict(fields["valid"], True, code, reason, statement)


def _statement_flags(
    folder: Path, system: str, params: Mapping[str, str], public_values: Sequence[str]
) -> list[str]:
    if isinstance(public_values, str):
        raise TypeError("public_values is a list of strings")
    flags = [f"--param={key}={value}" for key, value in params.items()]
    flags += [f"--system={system}"] if system else []
    if public_values:
        # Many values would not fit on a command line.
        (folder / "public.json").write_text(json.dumps(list(public_values)))
        flags += [f"--public-file={folder / 'public.json'}"]
    return flags


def _statement(fields: Mapping[str, Any]) -> Statement:
    renamed = {"public_values": fields["public"], "context": bytes.fromhex(fields["context"])}
    same = {name: fields.get(name) for name in Statement.DESCRIPTOR.fields_by_name}
    return Statement(**(same | renamed))


def _run(command: str, arguments: list[str], standard_input: Witness) -> Any:
    """Returns the JSON object that the command prints."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_IGNORED_VARIABLES)
    }
    ended = subprocess.run(
        [_program(), command, "--json", *arguments],
        input=witness_bytes(standard_input),
        capture_output=True,
        env=environment,
        check=False,
    )
    if ended.returncode in (0, _INVALID_PROOF) and ended.stdout:
        return json.loads(ended.stdout)
    message = ended.stderr.decode(errors="replace").strip().removeprefix("error: ")
    is_bad_input = ended.returncode in (_INVALID_PROOF, _BAD_INPUT)
    status = grpc.StatusCode.INVALID_ARGUMENT if is_bad_input else grpc.StatusCode.INTERNAL
    raise Error(message or f"proofmill ended with the status {ended.returncode}", status)


def _program() -> str:
    """A virtual environment that is not activated has its commands outside the PATH."""
    found = shutil.which("proofmill", path=sysconfig.get_path("scripts"))
    if program := found or shutil.which("proofmill"):
        return program
    raise FileNotFoundError(
        "the proofmill command is not installed; install the wheel that carries the engine"
    )
