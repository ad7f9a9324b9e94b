/** Says what a statement means, in plain words. */

import { fromHex } from "../src/encoding.js";
import type { Statement } from "../src/types.js";

export type Row = [label: string, value: string];

const HASHES = new Map([
  ["sha256", "SHA-256"],
  ["sha1", "SHA-1"],
  ["blake3", "BLAKE3"],
  ["keccak256", "Keccak-256"],
  ["sha3-256", "SHA3-256"],
]);
const CIPHERS = new Map([
  ["aes128", "AES-128"],
  ["lowmc", "LowMC"],
]);

/** Shows the characters that could hide text or change its order. */
export function visible(text: string): string {
  const escaped = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return text.replace(/(?!\t)[\p{C}\p{Zl}\p{Zp}]/gu, escaped);
}

/** Keys from `setup` put `keyed-` before their circuit's name. */
function kindOf(statement: Statement): string {
  return statement.circuit.replace(/^keyed-/, "");
}

export function isBuiltIn({ circuit }: Statement): boolean {
  return HASHES.has(circuit) || CIPHERS.has(circuit) || circuit === "mimc";
}

export function claimOf(statement: Statement, fileName: string | undefined): string {
  const [kind, { length, "max-length": maxLength }] = [kindOf(statement), statement.params];
  const who = "Whoever made this proof knew";
  if (HASHES.has(kind)) {
    const size = maxLength === undefined ? length : `at most ${maxLength}`;
    const unit = size === "1" ? "byte" : "bytes";
    return `${who} a message of ${size} ${unit} that has the ${HASHES.get(kind)} digest below.`;
  }
  if (CIPHERS.has(kind)) {
    return `${who} the ${CIPHERS.get(kind)} key that encrypts the plaintext below to the ciphertext below.`;
  }
  if (kind === "mimc") {
    return `${who} two numbers that have the hash below, under MiMC with a round count of ${statement.params.rounds}.`;
  }
  const circuit = fileName === undefined ? "a circuit" : `the circuit in “${fileName}”`;
  if (kind === "bristol") return `${who} inputs for which ${circuit} gives the outputs below.`;
  const values = statement.public.length > 0 ? ", with the public values below" : "";
  return `${who} secret inputs that pass every check of ${circuit}${values}.`;
}

export function valuesOf(statement: Statement): Row[] {
  const rows = statement.public.map((value, at): Row => [labelOf(statement, at), value]);
  return statement.context ? [...rows, contextRow(statement.context)] : rows;
}

function labelOf(statement: Statement, at: number): string {
  const kind = kindOf(statement);
  if (HASHES.has(kind)) return "Digest";
  if (CIPHERS.has(kind)) return at === 0 ? "Plaintext" : "Ciphertext";
  if (kind === "bristol") {
    const inputs = statement.params["public-inputs"]?.match(/\d+/g) ?? [];
    return at < inputs.length ? `Input ${inputs[at]}` : `Output ${at - inputs.length}`;
  }
  return statement.public_names?.[at] ?? `Public value ${at + 1}`;
}

function contextRow(hex: string): Row {
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(fromHex(hex));
  const isPlain = !/[\p{C}\p{Zl}\p{Zp}\ufffd]/u.test(text);
  return isPlain ? ["Made for this context", text] : ["Made for this context, in hex", hex];
}

export function cautionsOf(statement: Statement, hasCircuitFile: boolean): string[] {
  const cautions = [
    "The proof chose the values above. Compare them with the ones that you expect.",
    hasCircuitFile &&
      "The proof means only what its circuit says. Take the circuit's file from a source that you trust.",
    kindOf(statement) === "bristol" &&
      "This kind of circuit has no checks. Its answer is in its outputs, and a “no” has a valid proof too.",
    !statement.context &&
      "The proof has no context, such as a nonce. Anyone who has seen the proof can show it again.",
    statement.trusted_setup && "Whoever made the circuit's keys could forge proofs.",
    statement.benchmark_only &&
      "These parameters are weak. Anyone may be able to work out the secret, and make this proof.",
  ];
  return [...cautions.filter((caution) => caution !== false), ...statement.notes];
}

export function detailsOf(statement: Statement): Row[] {
  return [
    ["Proof system", statement.system],
    ["Security", `${statement.security_bits} bits`],
    ["Circuit", statement.circuit],
    ["Verifier hash", statement.verifier_hash],
    ...Object.entries(statement.params).map(([key, value]): Row => [`Parameter ${key}`, value]),
  ];
}
