"""The client's public methods. The other modules do the work."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Self, Unpack

import grpc

from proofmill import _circuits, _jobs, _proving, _selection, _verifying, _waiting
from proofmill._blindings import with_blindings
from proofmill._channel import open_channel
from proofmill._errors import Error
from proofmill._feed import EndedJobs
from proofmill._specs import job_spec
from proofmill._transport import Transport
from proofmill._types import Claim, JobFilter, JobOptions, JobRequest, Proof, Verdict, Witness
from proofmill.v1 import circuit_service_pb2 as circuits
from proofmill.v1 import proof_service_pb2 as proofs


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
        channel = open_channel(target, credentials, options)
        key = {} if api_key is None else {"authorization": f"Bearer {api_key.strip()}"}
        self._transport = Transport(channel, lambda: {**metadata(), **key}, retry_seconds, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection. Submitted jobs keep running."""
        self._transport.channel.close()

    def prove(
        self,
        circuit: str,
        witness: Witness,
        *,
        timeout: float | None = None,
        **options: Unpack[JobOptions],
    ) -> Proof:
        """Submits a job, waits for it, and returns its proof, whatever its size.

        The witness is the message for a hash, and otherwise JSON, as bytes or as a mapping.
        For "range", a mapping with no "blindings" gets random ones, which come back in the `Proof`.
        """
        witness, blindings = with_blindings(circuit, witness, options)
        budget = self._transport.wait_budget(timeout)
        job_id = _jobs.submit(self._transport, job_spec(circuit, witness, options), budget).id
        try:
            job = _jobs.wait(self._transport, job_id, budget)
            if failure := _jobs.failure_of(job):
                raise failure
            return Proof(job, _jobs.download(self._transport, job_id, budget), blindings)
        except Error as error:
            error.job_id, error.blindings = job_id, blindings
            raise

    def submit(self, circuit: str, witness: Witness, **options: Unpack[JobOptions]) -> proofs.Job:
        """Submits a job, and returns once it is durably stored. Retries make no second job."""
        spec = job_spec(circuit, witness, options)
        return _jobs.submit(self._transport, spec, self._transport.call_budget())

    def wait(self, job_id: str, *, timeout: float | None = None) -> proofs.Job:
        """Waits until a job has ended, in whatever state."""
        return _jobs.wait(self._transport, job_id, self._transport.wait_budget(timeout))

    def cancel(self, job_id: str) -> proofs.Job:
        """Cancels a job that has not ended, and erases its witness."""
        return _jobs.cancel(self._transport, job_id, self._transport.call_budget())

    def download(self, job_id: str) -> bytes:
        """Downloads the proof file of a job that has succeeded."""
        return _jobs.download(self._transport, job_id, self._transport.call_budget())

    def prove_many(
        self, jobs: Iterable[JobRequest], *, timeout: float | None = None
    ) -> Generator[tuple[int, Proof | Error], None, None]:
        """Proves any number of jobs. Yields each job's index, and its proof or error, as jobs end.

        Nothing is submitted until the iteration starts, and `jobs` is read one batch at a time.
        An error that is not about one job is raised. If the iteration stops early, the jobs that
        were submitted keep running.
        """
        return _proving.prove_many(self._transport, jobs, self._transport.wait_budget(timeout))

    def wait_many(
        self, job_ids: Iterable[str], *, timeout: float | None = None
    ) -> list[proofs.Job]:
        """Waits until all these jobs have ended, in whatever state, and returns them in order."""
        return _waiting.wait_many(self._transport, job_ids, self._transport.wait_budget(timeout))

    def get_many(self, jobs: Iterable[str] | JobFilter) -> Iterator[proofs.Job]:
        """Yields each job that these ids or this filter select. Unknown ids are skipped."""
        return _selection.get(self._transport, jobs, self._transport.call_budget())

    def cancel_many(self, jobs: Iterable[str] | JobFilter) -> int:
        """Cancels the selected jobs that have not ended, and returns how many it cancelled.

        The count leaves out the jobs of an attempt that failed and was retried.
        """
        return _selection.cancel(self._transport, jobs)

    def delete_many(self, jobs: Iterable[str] | JobFilter) -> int:
        """Deletes the selected jobs that have ended, and returns how many it deleted.

        The count leaves out the jobs of an attempt that failed and was retried.
        """
        return _selection.delete(self._transport, jobs)

    def watch_ended(
        self,
        cursor: str | None = None,
        *,
        from_now: bool = False,
        with_proofs: bool = False,
        timeout: float | None = None,
    ) -> EndedJobs:
        """Opens the feed of the tenant's jobs, in the order in which they end.

        The feed starts after `cursor`. Without a cursor, it starts with the oldest job that is
        kept, or with `from_now` at the time of this call. `with_proofs` adds each proof of up to
        1 MiB. If a job has succeeded and its `proof` is empty, call `download`.
        """
        request = proofs.WatchEndedJobsRequest(with_proofs=with_proofs)
        if cursor:
            request.cursor = cursor
        elif from_now:
            request.from_now = True
        return EndedJobs(self._transport, request, self._transport.wait_budget(timeout))

    def register_circuit(
        self, name: str, *paths: str | os.PathLike[str], replace: bool = False
    ) -> circuits.Circuit:
        """Uploads a .zk or Bristol file, a verification_key.json, or a .zkey and then its .wasm."""
        return _circuits.register(self._transport, name, paths, replace)

    def verify(self, claim: Claim) -> Verdict:
        """Checks one proof. A false proof is an answer, not an error."""
        return _verifying.verify(self._transport, claim)

    def verify_batch(self, claims: Sequence[Claim]) -> list[Verdict]:
        """Checks any number of proofs, and answers each in order."""
        return _verifying.verify_batch(self._transport, claims)
