// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

/// Admits each commitment once, on a proof that its year of birth is before 2008.
///
/// The proof does not name the sender, so anyone who sees the transaction can send it first. A real circuit
/// would take the sender's address as one more public input.
contract AgeGate {
    uint256 private constant LIMIT = 2008;
    bytes4 private constant VERIFY_PROOF = bytes4(keccak256("verifyProof(uint256[2],uint256[2][2],uint256[2],uint256[2])"));

    address private issuer;
    address private verifier;
    mapping(uint256 => bool) public isIssued;
    mapping(uint256 => bool) public isAdmitted;

    constructor(address groth16Verifier) {
        issuer = msg.sender;
        verifier = groth16Verifier;
    }

    function issue(uint256 commitment) external {
        require(msg.sender == issuer, "only the issuer may issue");
        isIssued[commitment] = true;
    }

    /// `p` is the first eight numbers of the proof's calldata. The contract supplies the public values itself.
    function enter(uint256[8] calldata p, uint256 commitment) external {
        require(isIssued[commitment], "the commitment was not issued");
        require(!isAdmitted[commitment], "the commitment has been used");
        (bool answered, bytes memory answer) = verifier.staticcall(
            abi.encodeWithSelector(VERIFY_PROOF, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], LIMIT, commitment)
        );
        require(answered && abi.decode(answer, (bool)), "the proof is invalid");
        isAdmitted[commitment] = true;
    }
}
