"""The exported Solidity contracts, built by Solar and run in an EVM."""

import json
import re

import eth_abi
import pytest
from manual import as_a_user, free_address, run
from pyrevm import EVM

ORDER = 21888242871839275222246405745257275088548364400416034343698204186575808495617
MODULUS = 21888242871839275222246405745257275088696311157297823662689037894645226208583
SENDER = "0x" + "a1".rjust(40, "0")
SNARKJS_GAS_FOR_FOUR_INPUTS = 214_000


class Contract:
    def __init__(self, evm, path, constructor_arguments=b""):
        def emit(what):
            # Solar prints several JSON objects, of which the last is complete.
            output = run(["solar", "-Zcodegen", "--emit", what, path.name], path.parent)
            last = json.loads(output[output.rindex('{"contracts"') :])
            (contract,) = last["contracts"].values()
            return contract[what]

        self.evm, self.selectors = evm, emit("hashes")
        self.address = evm.deploy(SENDER, bytes.fromhex(emit("bin")) + constructor_arguments)

    def call(self, name, *arguments, returns=None):
        (signature,) = [each for each in self.selectors if each.startswith(name + "(")]
        types = signature[len(name) + 1 : -1].split(",")
        data = bytes.fromhex(self.selectors[signature]) + eth_abi.encode(types, arguments)
        output = self.evm.message_call(SENDER, self.address, data, gas=10_000_000)
        self.gas = self.evm.result.gas_used - 21_000 - sum(16 if byte else 4 for byte in data)
        return returns and eth_abi.decode([returns], bytes(output))[0]

    def verifies(self, words):
        points = [words[:2], [words[2:4], words[4:6]], words[6:8]]
        inputs = [words[8:]] if words[8:] else []
        return self.call("verifyProof", *points, *inputs, returns="bool")


def words_of(calldata):
    return [int(word, 16) for word in re.findall(r"0x\w+", calldata)]


def changed(words, at, *values):
    return [*words[:at], *values, *words[at + len(values) :]]


def commands_of(page):
    return "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S))


def exported(binary, fixture, folder):
    run([binary, "zkesv", fixture / "circuit.zkey"], folder)
    return Contract(EVM(), folder / "verifier.sol"), words_of(run([binary, "zkesc"], fixture))


def outside_the_subgroup():
    """A point on G2's curve, y^2 = x^3 + 3 / (9 + i), as the EVM orders its coordinates."""

    def root(square):
        found = pow(square, (MODULUS + 1) // 4, MODULUS)
        return found if (found * found - square) % MODULUS == 0 else None

    imaginary = -3 * pow(82, -1, MODULUS)
    for x in range(1, 100):
        real = x**3 + 27 * pow(82, -1, MODULUS)
        norm = root(real**2 + imaginary**2)
        if norm and (y := root((real + norm) * pow(2, -1, MODULUS))):
            return [0, x, imaginary * pow(2 * y, -1, MODULUS) % MODULUS, y]
    raise AssertionError("no point was found")


def test_the_contract_accepts_snarkjs_s_proof_and_no_changed_one(root, binary, tmp_path):
    contract, words = exported(binary, root / "proofs/groth16/fixtures/merkle", tmp_path)
    assert contract.selectors == {
        "verifyProof(uint256[2],uint256[2][2],uint256[2],uint256[6])": "f398789b"
    }
    assert contract.verifies(words)

    bad = {
        "another point as A": changed(words, 0, 1, 2),
        "another point as C": changed(words, 6, 1, 2),
        "minus A": changed(words, 1, MODULUS - words[1]),
        "minus B": changed(words, 4, MODULUS - words[4], MODULUS - words[5]),
        "B in snarkjs's JSON order": changed(words, 2, words[3], words[2], words[5], words[4]),
        "B outside its group": changed(words, 2, *outside_the_subgroup()),
        "points at infinity": changed(words, 0, *[0] * 8),
        "nothing but zeros": [0] * len(words),
        "two inputs swapped": changed(words, 8, words[9], words[8]),
    }
    for at, word in enumerate(words):
        bad[f"word {at} plus 1"] = changed(words, at, word + 1)
        bad[f"word {at} unreduced"] = changed(words, at, word + (MODULUS if at < 8 else ORDER))
    assert [name for name, each in bad.items() if contract.verifies(each)] == []


def test_a_circuit_with_no_public_values_has_a_contract(root, binary, tmp_path):
    contract, words = exported(binary, root / "proofs/groth16/fixtures/no-publics", tmp_path)
    assert contract.verifies(words) and not contract.verifies(changed(words, 6, 1, 2))


def test_the_walk_ends_in_a_transaction_that_is_accepted_once(root, binary, tmp_path):
    page, address, folder = root / "docs/circom.md", free_address(), tmp_path / "age"
    service = commands_of(root / "docs/snarkjs.md")
    service = service[: service.index("snarkjs wtns")].replace("127.0.0.1:50051", address)
    script = f"export PROOFMILL_LISTEN={address}\n{commands_of(page)}{service}"
    output = as_a_user(script + 'echo "$proof" $commitment', root, binary, tmp_path)
    shown = "".join(re.findall(r"```text\n(.*?)```", page.read_text(), re.S))
    assert set(shown.splitlines()) <= set(output.splitlines())

    proof, commitment = output.splitlines()[-1].split()
    proof, commitment, evm = words_of(proof), int(commitment), EVM()
    verifier = Contract(evm, folder / "verifier.sol")
    gate = Contract(evm, folder / "AgeGate.sol", eth_abi.encode(["address"], [verifier.address]))

    def reverts(reason, *arguments):
        with pytest.raises(RuntimeError, match=reason.hex()):
            gate.call("enter", *arguments)

    reverts(b"not issued", proof, commitment)
    for each in (commitment, commitment + 1):
        gate.call("issue", each)
    reverts(b"invalid", proof, commitment + 1)
    reverts(b"invalid", changed(proof, 0, 1, 2), commitment)
    gate.call("enter", proof, commitment)
    assert gate.call("isAdmitted", commitment, returns="bool")
    reverts(b"has been used", proof, commitment)


def test_a_zk_circuit_s_contract_builds_its_inputs_and_binds_the_sender(root, binary, tmp_path):
    script = commands_of(root / "docs/on-chain.md") + "echo $commitment"
    *_, printed, commitment = as_a_user(script, root, binary, tmp_path).splitlines()
    contract = Contract(EVM(), tmp_path / "verifier.sol")
    words = words_of((tmp_path / "calldata.txt").read_text())
    assert words[8:] == [int(each) for each in json.loads(printed)]

    def verifies(cutoff, commitment, sender):
        cutoff = contract.call("littleEndian", cutoff, 4, returns="bytes")
        inputs = contract.call("inputsOf", cutoff, commitment, sender, returns="uint256[4]")
        return contract.verifies([*words[:8], *inputs])

    commitment, sender = bytes.fromhex(commitment), bytes.fromhex(SENDER[2:])
    assert verifies(20081229, commitment, sender)
    assert contract.gas <= SNARKJS_GAS_FOR_FOUR_INPUTS
    assert not verifies(20081230, commitment, sender)
    assert not verifies(20081229, commitment[:31] + b"\0", sender)
    assert not verifies(20081229, commitment + b"\1", sender)
    assert not verifies(20081229, commitment, bytes(20))
    for arguments in [(1 << 32, commitment, sender), (0, commitment * 2, sender)]:
        with pytest.raises(RuntimeError, match="Revert"):
            verifies(*arguments)


@pytest.mark.parametrize(
    ("circuit", "witness", "packed"),
    [
        ("mimc --param rounds=3", '{"left": 1, "right": 2}', None),
        ("sha1 --param length=3", "abc", lambda digest: (b"", bytes.fromhex(digest))),
    ],
)
def test_a_built_in_circuit_has_a_contract(binary, tmp_path, circuit, witness, packed):
    run([binary, "setup", *circuit.split(), "--curve", "bn254", "-o", "."], tmp_path)
    run([binary, "zkesv", "proving.key"], tmp_path)
    prove = ["prove", "proving.key", "--text", witness, "--context", "x", "--format", "calldata"]
    public = json.loads(run([binary, *prove, "-o", "calldata", "--json"], tmp_path))["public"]
    contract = Contract(EVM(), tmp_path / "verifier.sol")
    if packed:
        inputs = contract.call("inputsOf", *packed(*public), b"x", returns="uint256[2]")
    else:
        inputs = [int(public[0]), contract.call("contextInput", b"x", returns="uint256")]
    assert contract.verifies([*words_of((tmp_path / "calldata").read_text())[:8], *inputs])
