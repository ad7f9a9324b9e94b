"""The blocking client."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Self, Unpack

import grpc

from proofmill._async_client import AsyncClient
from proofmill._blocking import BlockingTransport, iterate, run
from proofmill._errors import Error
from proofmill._feed import EndedJobs
from proofmill._types import (
    Claim,
    JobFilter,
    JobOptions,
    JobRequest,
    Proof,
    SnarkjsProof,
    State,
    Verdict,
    Witness,
)
from proofmill.v1 import circuit_service_pb2 as circuits
from proofmill.v1 import proof_service_pb2 as proofs


class _BlockingCalls(AsyncClient):
    _transport_type = BlockingTransport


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
        self._calls = _BlockingCalls(
            target,
            api_key=api_key,
            credentials=credentials,
            retry_seconds=retry_seconds,
            timeout=timeout,
            options=options,
            metadata=metadata,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection. Submitted jobs keep running."""
        run(self._calls.close())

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
        return run(self._calls.prove(circuit, witness, timeout=timeout, **options))

    def submit(self, circuit: str, witness: Witness, **options: Unpack[JobOptions]) -> proofs.Job:
        """Submits a job, and returns once it is durably stored. Retries make no second job."""
        return run(self._calls.submit(circuit, witness, **options))

    def submit_batch(self, jobs: Iterable[JobRequest]) -> list[proofs.Job]:
        """Submits all of these jobs in one call, or none. By default, a batch has up to 10,000."""
        return run(self._calls.submit_batch(jobs))

    def get(self, job_id: str, *, explain: bool = False) -> proofs.Job:
        """Returns a job as it is now.

        With `explain`, a queued job also has its `wait_reason` and `queue_position`. The service
        reads the tenant's queue to find them, so do not poll with `explain`.
        """
        return run(self._calls.get(job_id, explain=explain))

    def list_jobs(self, jobs: JobFilter | State | None = None) -> Iterator[proofs.Job]:
        """Yields the jobs that a filter or a state selects, or else all of the tenant's jobs.

        The newest job comes first, and the jobs are fetched a page at a time.
        """
        return iterate(self._calls.list_jobs(jobs))

    def wait(self, job_id: str, *, timeout: float | None = None) -> proofs.Job:
        """Waits until a job has ended, in whatever state."""
        return run(self._calls.wait(job_id, timeout=timeout))

    def watch(self, job_id: str, *, timeout: float | None = None) -> Iterator[proofs.Job]:
        """Yields a job as it is now, and after each change of state or progress until its end."""
        return iterate(self._calls.watch(job_id, timeout=timeout))

    def cancel(self, job_id: str) -> proofs.Job:
        """Cancels a job that has not ended, and erases its witness."""
        return run(self._calls.cancel(job_id))

    def delete(self, job_id: str) -> None:
        """Deletes a job that has ended, with its proof."""
        run(self._calls.delete(job_id))

    def download(self, job_id: str) -> bytes:
        """Downloads the proof file of a job that has succeeded."""
        return run(self._calls.download(job_id))

    def export_snarkjs(self, job_id: str) -> SnarkjsProof:
        """Returns the proof.json and public.json of a Groth16 job that has succeeded."""
        return run(self._calls.export_snarkjs(job_id))

    def export_calldata(self, job_id: str) -> str:
        """Returns a Groth16 job's proof as `snarkjs zkey export soliditycalldata` prints it."""
        return run(self._calls.export_calldata(job_id))

    def prove_many(
        self, jobs: Iterable[JobRequest], *, timeout: float | None = None
    ) -> Generator[tuple[int, Proof | Error], None, None]:
        """Proves any number of jobs. Yields each job's index, and its proof or error, as jobs end.

        Nothing is submitted until the iteration starts, and `jobs` is read one batch at a time.
        An error that is not about one job is raised. If the iteration stops early, the jobs that
        were submitted keep running.
        """
        return iterate(self._calls.prove_many(jobs, timeout=timeout))

    def wait_many(
        self, job_ids: Iterable[str], *, timeout: float | None = None
    ) -> list[proofs.Job]:
        """Waits until all these jobs have ended, in whatever state, and returns them in order."""
        return run(self._calls.wait_many(job_ids, timeout=timeout))

    def get_many(self, jobs: Iterable[str] | JobFilter) -> Iterator[proofs.Job]:
        """Yields each job that these ids or this filter select. Unknown ids are skipped."""
        return iterate(self._calls.get_many(jobs))

    def cancel_many(self, jobs: Iterable[str] | JobFilter) -> int:
        """Cancels the selected jobs that have not ended, and returns how many it cancelled.

        The count leaves out the jobs of an attempt that failed and was retried.
        """
        return run(self._calls.cancel_many(jobs))

    def delete_many(self, jobs: Iterable[str] | JobFilter) -> int:
        """Deletes the selected jobs that have ended, and returns how many it deleted.

        The count leaves out the jobs of an attempt that failed and was retried.
        """
        return run(self._calls.delete_many(jobs))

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
        feed = self._calls.watch_ended(
            cursor, from_now=from_now, with_proofs=with_proofs, timeout=timeout
        )
        return EndedJobs(feed)

    def usage(self) -> proofs.Usage:
        """Returns the tenant's usage and limits."""
        return run(self._calls.usage())

    def daily_usage(
        self, since: date | str | None = None, until: date | str | None = None
    ) -> Iterator[proofs.DailyUsage]:
        """Yields what the tenant has used, for each day and circuit, the oldest day first.

        A day is in UTC, and is a `date` or a string such as "2030-01-31". Both `since` and `until`
        are included. Deleting jobs does not change the figures.
        """
        return iterate(self._calls.daily_usage(since, until))

    def register_circuit(
        self, name: str, *paths: str | os.PathLike[str], replace: bool = False
    ) -> circuits.Circuit:
        """Uploads a .zk or Bristol file, a verification_key.json, or a .zkey and then its .wasm."""
        return run(self._calls.register_circuit(name, *paths, replace=replace))

    def get_circuit(self, circuit: str) -> circuits.Circuit:
        """Finds a registered circuit by its name, id or verifier hash."""
        return run(self._calls.get_circuit(circuit))

    def list_circuits(self) -> Iterator[circuits.Circuit]:
        """Yields the registered circuits, in order of name."""
        return iterate(self._calls.list_circuits())

    def download_circuit(self, circuit: str) -> bytes:
        """Downloads what a verifier needs: a .zk or Bristol file, or a verifying key."""
        return run(self._calls.download_circuit(circuit))

    def delete_circuit(self, circuit: str) -> None:
        """Removes a name. Given an id, removes the circuit and all its names."""
        run(self._calls.delete_circuit(circuit))

    def verify(self, claim: Claim) -> Verdict:
        """Checks one proof. A false proof is an answer, not an error."""
        return run(self._calls.verify(claim))

    def verify_batch(self, claims: Sequence[Claim]) -> list[Verdict]:
        """Checks any number of proofs, and answers each in order."""
        return run(self._calls.verify_batch(claims))
