"""The Python client of the proofmill proving service. The service sees each witness."""

from proofmill._blindings import draw_blindings
from proofmill._client import Client
from proofmill._errors import Error
from proofmill._feed import EndedJobs
from proofmill._types import Claim, JobFilter, JobOptions, JobRequest, Proof, Verdict

__all__ = [
    "Claim",
    "Client",
    "EndedJobs",
    "Error",
    "JobFilter",
    "JobOptions",
    "JobRequest",
    "Proof",
    "Verdict",
    "draw_blindings",
]
