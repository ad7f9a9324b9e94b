"""The asyncio client. The blocking client runs these same coroutines."""

import os
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import ClassVar, Self, Unpack

import grpc
from google.protobuf.empty_pb2 import Empty

from proofmill import _circuits, _jobs, _proving, _selection, _usage, _verifying, _waiting
from proofmill._asyncio import AsyncioTransport
from proofmill._blindings import with_blindings
from proofmill._channel import address_and_credentials
from proofmill._errors import Error
from proofmill._feed import AsyncEndedJobs
from proofmill._specs import job_spec
from proofmill._transport import Transport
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
from proofmill._witnesses import uploaded
from proofmill.v1 import circuit_service_pb2 as circuits
from proofmill.v1 import proof_service_pb2 as proofs


class AsyncClient:
    """A `Client` for asyncio, with the same arguments and methods. `Client` documents them.

    All the tasks of one event loop can share a client. Cancelling a task ends its call, and the
    jobs that it has submitted keep running.
    """

    _transport_type: ClassVar[type[Transport]] = AsyncioTransport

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
        key = {} if api_key is None else {"authorization": f"Bearer {api_key.strip()}"}
        address, credentials = address_and_credentials(target, credentials)
        self._transport = self._transport_type(
            address, credentials, options, lambda: {**metadata(), **key}, retry_seconds, timeout
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connection."""
        await self._transport.close()

    async def prove(
        self,
        circuit: str,
        witness: Witness,
        *,
        timeout: float | None = None,
        **options: Unpack[JobOptions],
    ) -> Proof:
        """Submits a job, waits for it, and returns its proof."""
        witness, blindings = with_blindings(circuit, witness, options)
        spec, budget = job_spec(circuit, witness, options), self._transport.wait_budget(timeout)
        job_id = (await _jobs.submit(self._transport, spec, budget)).id
        try:
            job = await _jobs.wait(self._transport, job_id, budget)
            if failure := _jobs.failure_of(job):
                raise failure
            return Proof(job, await _jobs.download(self._transport, job_id, budget), blindings)
        except Error as error:
            error.job_id, error.blindings = job_id, blindings
            raise

    async def submit(
        self, circuit: str, witness: Witness, **options: Unpack[JobOptions]
    ) -> proofs.Job:
        """Submits a job, and returns once it is durably stored."""
        spec = job_spec(circuit, witness, options)
        return await _jobs.submit(self._transport, spec, self._transport.call_budget())

    async def submit_batch(self, jobs: Iterable[JobRequest]) -> list[proofs.Job]:
        """Submits all of these jobs in one call, or none."""
        specs = [job_spec(job.circuit, job.witness, job.options) for job in jobs]
        method, reply = "ProofService/BatchSubmitJobs", proofs.BatchSubmitJobsResponse
        budget = self._transport.call_budget()
        async with uploaded(self._transport, specs, budget):
            request = proofs.BatchSubmitJobsRequest(jobs=specs)
            batch = await self._transport.call(method, request, reply, budget)
        return list(batch.jobs)

    async def get(self, job_id: str, *, explain: bool = False) -> proofs.Job:
        """Returns a job as it is now. With `explain`, a queued job also says why it is waiting."""
        request = proofs.GetJobRequest(id=job_id, explain=explain)
        return await self._transport.call("ProofService/GetJob", request, proofs.Job)

    def list_jobs(self, jobs: JobFilter | State | None = None) -> AsyncGenerator[proofs.Job, None]:
        """Yields the jobs that a filter or a state selects, or else all jobs, the newest first."""
        return _selection.list_all(self._transport, jobs)

    async def wait(self, job_id: str, *, timeout: float | None = None) -> proofs.Job:
        """Waits until a job has ended, in whatever state."""
        return await _jobs.wait(self._transport, job_id, self._transport.wait_budget(timeout))

    def watch(
        self, job_id: str, *, timeout: float | None = None
    ) -> AsyncGenerator[proofs.Job, None]:
        """Yields a job as it is now, and after each change until it has ended."""
        return _jobs.watch(self._transport, job_id, self._transport.wait_budget(timeout))

    async def cancel(self, job_id: str) -> proofs.Job:
        """Cancels a job that has not ended, and erases its witness."""
        request = proofs.CancelJobRequest(id=job_id)
        return await self._transport.call("ProofService/CancelJob", request, proofs.Job)

    async def delete(self, job_id: str) -> None:
        """Deletes a job that has ended, with its proof."""
        request = proofs.DeleteJobRequest(id=job_id)
        await self._transport.call("ProofService/DeleteJob", request, Empty)

    async def download(self, job_id: str) -> bytes:
        """Downloads the proof file of a job that has succeeded."""
        return await _jobs.download(self._transport, job_id, self._transport.call_budget())

    async def export_snarkjs(self, job_id: str) -> SnarkjsProof:
        """Returns a Groth16 job's proof.json and public.json."""
        return await _jobs.export_snarkjs(self._transport, job_id)

    async def export_calldata(self, job_id: str) -> str:
        """Returns a Groth16 job's arguments for a Solidity verifier."""
        return await _jobs.export_calldata(self._transport, job_id)

    def prove_many(
        self, jobs: Iterable[JobRequest], *, timeout: float | None = None
    ) -> AsyncGenerator[tuple[int, Proof | Error], None]:
        """Yields each job's index, and its proof or error, as the jobs end."""
        return _proving.prove_many(self._transport, jobs, self._transport.wait_budget(timeout))

    async def wait_many(
        self, job_ids: Iterable[str], *, timeout: float | None = None
    ) -> list[proofs.Job]:
        """Waits until all these jobs have ended, in whatever state, and returns them in order."""
        budget = self._transport.wait_budget(timeout)
        return await _waiting.wait_many(self._transport, job_ids, budget)

    def get_many(self, jobs: Iterable[str] | JobFilter) -> AsyncGenerator[proofs.Job, None]:
        """Yields each job that these ids or this filter select."""
        return _selection.get(self._transport, jobs, self._transport.call_budget())

    async def cancel_many(self, jobs: Iterable[str] | JobFilter) -> int:
        """Cancels the selected jobs that have not ended, and returns how many it cancelled."""
        return await _selection.cancel(self._transport, jobs)

    async def delete_many(self, jobs: Iterable[str] | JobFilter) -> int:
        """Deletes the selected jobs that have ended, and returns how many it deleted."""
        return await _selection.delete(self._transport, jobs)

    def watch_ended(
        self,
        cursor: str | None = None,
        *,
        from_now: bool = False,
        with_proofs: bool = False,
        timeout: float | None = None,
    ) -> AsyncEndedJobs:
        """Returns the feed of the tenant's ended jobs, for an `async with` statement."""
        request = proofs.WatchEndedJobsRequest(with_proofs=with_proofs)
        if cursor:
            request.cursor = cursor
        elif from_now:
            request.from_now = True
        return AsyncEndedJobs(self._transport, request, self._transport.wait_budget(timeout))

    async def usage(self) -> proofs.Usage:
        """Returns the tenant's usage and limits."""
        request = proofs.GetUsageRequest()
        return await self._transport.call("ProofService/GetUsage", request, proofs.Usage)

    def daily_usage(
        self, since: date | str | None = None, until: date | str | None = None
    ) -> AsyncGenerator[proofs.DailyUsage, None]:
        """Yields what the tenant has used, for each day and circuit."""
        return _usage.list_daily(self._transport, since, until)

    async def register_circuit(
        self, name: str, *paths: str | os.PathLike[str], replace: bool = False
    ) -> circuits.Circuit:
        """Uploads a circuit's files."""
        return await _circuits.register(self._transport, name, paths, replace)

    async def get_circuit(self, circuit: str) -> circuits.Circuit:
        """Finds a registered circuit by its name, id or verifier hash."""
        request = circuits.GetCircuitRequest(circuit=circuit)
        return await self._transport.call("CircuitService/GetCircuit", request, circuits.Circuit)

    def list_circuits(self) -> AsyncGenerator[circuits.Circuit, None]:
        """Yields the registered circuits, in order of name."""
        return _circuits.list_all(self._transport)

    async def download_circuit(self, circuit: str) -> bytes:
        """Downloads the file that a verifier needs."""
        return await _circuits.download(self._transport, circuit)

    async def delete_circuit(self, circuit: str) -> None:
        """Removes a circuit's name, or a circuit with all its names."""
        request = circuits.DeleteCircuitRequest(circuit=circuit)
        await self._transport.call("CircuitService/DeleteCircuit", request, Empty)

    async def verify(self, claim: Claim) -> Verdict:
        """Checks one proof. A false proof is an answer, not an error."""
        return await _verifying.verify(self._transport, claim)

    async def verify_batch(self, claims: Sequence[Claim]) -> list[Verdict]:
        """Checks any number of proofs, and answers each in order."""
        return await _verifying.verify_batch(self._transport, claims)
