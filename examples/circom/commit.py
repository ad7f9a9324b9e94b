"""The issuer's step: prints the commitment that `Commit` in circuit.circom computes.

Usage: python3 commit.py YEAR SALT

Draw a new salt for each person: python3 -c 'import secrets; print(secrets.randbits(128))'
"""

import sys

# The number of BN254's scalars.
MODULUS = 21888242871839275222246405745257275088548364400416034343698204186575808495617
ROUNDS = 110


def commit(value, salt):
    state = value
    round_constant = int.from_bytes(b"proofmill", "big")
    for _ in range(ROUNDS):
        round_constant = pow(round_constant + 1, 5, MODULUS)
        state = pow(state + salt + round_constant, 5, MODULUS)
    ciphertext = state + salt
    return (ciphertext + value) % MODULUS


if len(sys.argv) != 3:
    sys.exit(__doc__)
print(commit(int(sys.argv[1]), int(sys.argv[2])))
