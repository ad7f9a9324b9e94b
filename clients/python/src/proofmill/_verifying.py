"""Asks the service to verify proofs."""

import itertools
from collections.abc import Sequence

from proofmill._errors import bad_reply
from proofmill._transport import Transport
from proofmill._types import Claim, Verdict
from proofmill.v1 import verify_service_pb2 as verifying


def verify(transport: Transport, claim: Claim) -> Verdict:
    request, reply = _request(claim), verifying.VerifyResponse
    return _verdict(transport.call("VerifyService/Verify", request, reply, transport.call_budget()))


def verify_batch(transport: Transport, claims: Sequence[Claim]) -> list[Verdict]:
    verdicts: list[Verdict] = []
    budget = transport.call_budget()
    # Check the claims first, so that an error is raised here and not on gRPC's sending thread.
    for claim in claims:
        _request(claim)

    def the_rest() -> list[Verdict]:
        requests = map(_request, itertools.islice(claims, len(verdicts), None))
        for result in transport.stream(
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

    return budget.retry(the_rest)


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
