"""Asks the service to verify proofs."""

import itertools
import json
from collections.abc import Mapping, Sequence

from proofmill._errors import bad_reply
from proofmill._transport import Transport
from proofmill._types import Claim, Verdict
from proofmill.v1 import verify_service_pb2 as verifying
from proofmill.v1.proof_service_pb2 import Job
from proofmill.v1.statement_pb2 import SnarkjsProof


async def verify(transport: Transport, claim: Claim) -> Verdict:
    request, reply = _request(claim), verifying.VerifyResponse
    return _verdict(await transport.call("VerifyService/Verify", request, reply))


async def verify_batch(transport: Transport, claims: Sequence[Claim]) -> list[Verdict]:
    verdicts: list[Verdict] = []
    budget = transport.call_budget()
    # Check the claims first, so that an error is raised here and not on gRPC's sending thread.
    for claim in claims:
        _request(claim)

    async def the_rest() -> list[Verdict]:
        requests = map(_request, itertools.islice(claims, len(verdicts), None))
        async for result in transport.stream(
            "VerifyService/StreamVerify", requests, verifying.VerifyResult, budget
        ):
            budget.progress()
            unanswered = Verdict(False, False, result.error.code, result.error.message, None)
            verdicts.append(
                _verdict(result.response) if result.HasField("response") else unanswered
            )
        if len(verdicts) != len(claims):
            raise bad_reply("the service did not answer each proof")
        return verdicts

    return await budget.retry(the_rest)


def _request(claim: Claim) -> verifying.VerifyRequest:
    if isinstance(claim.public_values, str):
        raise TypeError("public_values is a list of strings")
    statement = verifying.ExpectedStatement(
        circuit=claim.circuit,
        public_values=claim.public_values,
        system=claim.system,
        params=claim.params,
        context=None if claim.any_statement and not claim.context else claim.context,
        verifier_hash=claim.verifier_hash,
    )
    request = verifying.VerifyRequest(
        statement=statement,
        any_statement=claim.any_statement,
        min_security_bits=claim.min_security_bits,
    )
    if isinstance(claim.proof, Mapping):
        request.snarkjs.CopyFrom(SnarkjsProof(proof_json=json.dumps(dict(claim.proof))))
    elif isinstance(claim.proof, Job):
        request.job_id = claim.proof.id
    else:
        request.proof = claim.proof
    return request


def _verdict(answer: verifying.VerifyResponse) -> Verdict:
    statement = answer.statement if answer.HasField("statement") else None
    return Verdict(answer.valid, True, answer.reason.code, answer.reason.message, statement)
