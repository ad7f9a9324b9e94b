"""The client. Every call is safe to repeat, so it is retried while the service is down or busy."""

import itertools
import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar, Unpack

import grpc
from google.protobuf.message import Message

from proofmill._blindings import with_blindings
from proofmill._channel import open_channel
from proofmill._errors import Error, RetryBudget
from proofmill._types import Claim, JobOptions, Proof, Verdict
from proofmill.v1 import circuit_service_pb2 as circuits
from proofmill.v1 import proof_service_pb2 as proofs
from proofmill.v1 import verify_service_pb2 as verifying

_Reply = TypeVar("_Reply", bound=Message)
_Result = TypeVar("_Result")
_Witness = bytes | Mapping[str, Any]

_PIECE_BYTES = 1 << 20
_UNFINISHED = (proofs.JOB_STATE_QUEUED, proofs.JOB_STATE_RUNNING)
_BLAME_THE_WITNESS = ("FALSE_WITNESS", "INVALID_FIELD", "LIMIT_EXCEEDED")


class Client:
    """A connection to the service at `target`, such as "127.0.0.1:50051". Threads can share it.

    The connection uses TLS unless the host is this machine, or `target` starts with "http://".
    `credentials` replace the system's authorities. A call is tried again for up to `retry_seconds`,
    and then raises `Error`. `timeout` bounds each call that does not wait for a job. `metadata`
    gives more to send with each call, such as a traceparent. `options` are gRPC's, for the channel.
    """

    def __init__(
        self,
        target: str,
        *,
        api_key: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        retry_seconds: float = 30,
        timeout: float | None = 600,
        options: Sequence[tuple[str, int | str]] = (),
        metadata: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        if api_key is not None and not (api_key.isascii() and api_key.strip().isprintable()):
            raise ValueError("an API key is one line of ASCII")
        self._channel = open_channel(target, credentials, options)
        self._key = {} if api_key is None else {"authorization": f"Bearer {api_key.strip()}"}
        self._retry_seconds = retry_seconds
        self._timeout = timeout
        self._metadata = metadata

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection. Submitted jobs keep running."""
        self._channel.close()

    def prove(
        self,
        circuit: str,
        witness: _Witness,
        *,
        timeout: float | None = None,
        **options: Unpack[JobOptions],
    ) -> Proof:
        """Submits a job, waits for it, and returns its proof, whatever its size.

        The witness is the message for a hash, and otherwise JSON, as bytes or as a mapping.
        For "range", a mapping with no "blindings" gets random ones, which come back in the `Proof`.
        """
        witness, blindings = with_blindings(circuit, witness, options)
        budget = RetryBudget(self._retry_seconds, timeout)
        job_id = self._submit(_spec(circuit, witness, options), budget).id
        try:
            job = _succeeded(self._wait(job_id, budget))
            return Proof(job, self._download(job_id, budget), blindings)
        except Error as error:
            error.job_id, error.blindings = job_id, blindings
            raise

    def submit(self, circuit: str, witness: _Witness, **options: Unpack[JobOptions]) -> proofs.Job:
        """Submits a job, and returns once it is durably stored. Retries make no second job."""
        return self._submit(_spec(circuit, witness, options), self._retry_budget())

    def wait(self, job_id: str, *, timeout: float | None = None) -> proofs.Job:
        """Waits until a job has ended, in whatever state."""
        return self._wait(job_id, RetryBudget(self._retry_seconds, timeout))

    def cancel(self, job_id: str) -> proofs.Job:
        """Cancels a job that has not ended, and erases its witness."""
        request, budget = proofs.CancelJobRequest(id=job_id), self._retry_budget()
        return self._one("ProofService/CancelJob", lambda: [request], proofs.Job, budget)

    def download(self, job_id: str) -> bytes:
        """Downloads the proof file of a job that has succeeded."""
        return self._download(job_id, self._retry_budget())

    def register_circuit(
        self, name: str, *paths: str | os.PathLike[str], replace: bool = False
    ) -> circuits.Circuit:
        """Uploads a .zk or Bristol file, a verification_key.json, or a .zkey and then its .wasm."""
        failures: list[OSError] = []

        def requests() -> Iterator[Message]:
            yield circuits.RegisterCircuitRequest(name=name, replace=replace)
            try:
                for path in paths:
                    with open(path, "rb") as file:
                        while piece := file.read(_PIECE_BYTES):
                            yield circuits.RegisterCircuitRequest(data=piece)
            except OSError as failure:
                failures.append(failure)
                raise

        try:
            return self._one(
                "CircuitService/RegisterCircuit",
                requests,
                circuits.Circuit,
                self._retry_budget(),
            )
        except Error:
            # gRPC reads the files on a thread of its own, and would hide the cause.
            if failures:
                raise failures[0] from None
            raise

    def verify(self, claim: Claim) -> Verdict:
        """Checks one proof. A false proof is an answer, not an error."""
        request, budget = _request(claim), self._retry_budget()
        return _verdict(
            self._one("VerifyService/Verify", lambda: [request], verifying.VerifyResponse, budget)
        )

    def verify_batch(self, claims: Sequence[Claim]) -> list[Verdict]:
        """Checks any number of proofs, and answers each in order."""
        verdicts: list[Verdict] = []
        budget = self._retry_budget()
        # Check the claims first, so that an error is raised here and not on gRPC's sending thread.
        for claim in claims:
            _request(claim)

        def the_rest() -> list[Verdict]:
            requests = map(_request, itertools.islice(claims, len(verdicts), None))
            for result in self._call(
                "VerifyService/StreamVerify", requests, verifying.VerifyResult, budget
            ):
                budget.progress()
                unanswered = Verdict(False, False, result.error.code, result.error.message, None)
                verdicts.append(
                    _verdict(result.response) if result.HasField("response") else unanswered
                )
            if len(verdicts) != len(claims):
                raise Error("the service did not answer each proof", grpc.StatusCode.INTERNAL)
            return verdicts

        return _retrying(the_rest, budget)

    def _retry_budget(self) -> RetryBudget:
        return RetryBudget(self._retry_seconds, self._timeout)

    def _submit(self, spec: proofs.JobSpec, budget: RetryBudget) -> proofs.Job:
        request = proofs.SubmitJobRequest(job=spec)
        return self._one("ProofService/SubmitJob", lambda: [request], proofs.Job, budget)

    def _wait(self, job_id: str, budget: RetryBudget) -> proofs.Job:
        request = proofs.WatchJobRequest(id=job_id)
        job = self._one("ProofService/WatchJob", lambda: [request], proofs.Job, budget)
        if job.state in _UNFINISHED:
            raise Error("the service stopped before the job's end", grpc.StatusCode.INTERNAL)
        return job

    def _download(self, job_id: str, budget: RetryBudget) -> bytes:
        request, reply = proofs.DownloadProofRequest(id=job_id), proofs.DownloadProofResponse

        def whole() -> bytes:
            return b"".join(
                piece.data
                for piece in self._call("ProofService/DownloadProof", [request], reply, budget)
            )

        return _retrying(whole, budget)

    def _one(
        self,
        method: str,
        requests: Callable[[], Iterable[Message]],
        reply: type[_Reply],
        budget: RetryBudget,
    ) -> _Reply:
        """Makes a call, with retries, and returns its last reply."""

        def last() -> _Reply:
            found = None
            for each in self._call(method, requests(), reply, budget):
                found = each
                budget.progress()
            if found is None:
                raise Error("the service sent no reply", grpc.StatusCode.INTERNAL)
            return found

        return _retrying(last, budget)

    def _call(
        self, method: str, requests: Iterable[Message], reply: type[_Reply], budget: RetryBudget
    ) -> Iterator[_Reply]:
        """Makes any call as a two-way stream, since all kinds are the same on the wire."""
        call: grpc.StreamStreamMultiCallable[Message, _Reply] = self._channel.stream_stream(
            f"/proofmill.v1.{method}", lambda message: message.SerializeToString(), reply.FromString
        )
        metadata = tuple({**self._metadata(), **self._key}.items())
        return call(iter(requests), timeout=budget.timeout(), metadata=metadata)


def _retrying(attempt: Callable[[], _Result], budget: RetryBudget) -> _Result:
    while True:
        try:
            return attempt()
        except grpc.RpcError as failure:
            budget.wait_or_raise(failure)


def _spec(circuit: str, witness: _Witness, options: JobOptions) -> proofs.JobSpec:
    if isinstance(witness, str):
        raise TypeError("a witness is bytes or a mapping; encode text first")
    if "security_bits" in options and "repetitions" in options:
        raise ValueError("give security_bits or repetitions, not both")
    fields: dict[str, Any] = {**options}
    fields["priority"] = f"PRIORITY_{options.get('priority', 'normal').upper()}"
    device = options.get("device", "auto")
    fields["device"] = "DEVICE_UNSPECIFIED" if device == "auto" else f"DEVICE_{device.upper()}"
    fields["idempotency_key"] = options.get("idempotency_key") or str(uuid.uuid4())
    data = json.dumps(dict(witness)).encode() if isinstance(witness, Mapping) else witness
    return proofs.JobSpec(circuit=circuit, witness=data, **fields)


def _succeeded(job: proofs.Job) -> proofs.Job:
    if job.state == proofs.JOB_STATE_SUCCEEDED:
        return job
    if job.state == proofs.JOB_STATE_CANCELLED:
        raise Error(f"job {job.id} was cancelled", grpc.StatusCode.ABORTED, "JOB_CANCELLED")
    is_the_witness = job.error.code in _BLAME_THE_WITNESS
    status = grpc.StatusCode.INVALID_ARGUMENT if is_the_witness else grpc.StatusCode.ABORTED
    raise Error(f"job {job.id} failed: {job.error.message}", status, job.error.code)


def _request(claim: Claim) -> verifying.VerifyRequest:
    if isinstance(claim.public_values, str):
        raise TypeError("public_values is a list of strings")
    statement = verifying.ExpectedStatement(
        circuit=claim.circuit,
        public_values=claim.public_values,
        system=claim.system,
        params=claim.params,
        context=claim.context,
    )
    return verifying.VerifyRequest(
        proof=claim.proof, statement=statement, min_security_bits=claim.min_security_bits
    )


def _verdict(answer: verifying.VerifyResponse) -> Verdict:
    statement = answer.statement if answer.HasField("statement") else None
    return Verdict(answer.valid, True, answer.reason.code, answer.reason.message, statement)
