"""The Python client of the proofmill proving service. The service sees each witness."""

from proofmill._async_client import AsyncClient
from proofmill._blindings import draw_blindings
from proofmill._client import Client
from proofmill._errors import Error
from proofmill._feed import AsyncEndedJobs, EndedJobs
from proofmill._types import Claim, JobFilter, JobOptions, JobRequest, Proof, SnarkjsProof, Verdict

__all__ = [
    "AsyncClient",
    "AsyncEndedJobs",
    "Claim",
    "Client",
    "EndedJobs",
    "Error",
    "JobFilter",
    "JobOptions",
    "JobRequest",
    "Proof",
    "SnarkjsProof",
    "Verdict",
    "draw_blindings",
]
