/**
 * Verifies and proves on this device, with no service. The work blocks its thread, so in a page,
 * give large proofs to a Web Worker.
 */

import { bytesOf, fromHex, isBytes, toHex, toJson } from "./encoding.js";
import { Engine, type EngineRequest } from "./engine.js";
import { open } from "./files.js";
import type {
  Bytes,
  Expected,
  Groth16Proof,
  Statement,
  StatementOptions,
  Verdict,
  Witness,
} from "./types.js";

export { ProofmillError } from "./errors.js";

export interface LocalCircuit {
  /** The name of a built-in circuit. */
  circuit?: string;
  /** The contents of a `.zk` file, a Bristol file or a verifying key, in place of `circuit`. */
  circuit_file?: Bytes | string;
}

export type LocalClaim = Expected & LocalCircuit & { proof: Bytes | Groth16Proof };
export type LocalRequest = LocalCircuit & Witness & StatementOptions & { security_bits?: number };

const STATEMENT_FIELDS = "circuit circuit_file system params public context context_text".split(
  " ",
);
const CLAIM_FIELDS = ["proof", "verifier_hash", "any_statement", "min_security_bits"];
const WITNESS_FIELDS = ["text", "hex", "bytes", "input"];
/** The other fields of a job or a verdict, which can serve as the statement. */
const PRINTED_FIELDS =
  `security_bits trusted_setup benchmark_only notes public_names id state priority proof_bytes
  attempts device error error_code create_time start_time end_time progress valid checked reason reason_code
  circuit_name labels cpu_seconds gpu_seconds wait_reason wait_reason_code queue_position tenant worker`.split(
    /\s+/,
  );

let module: WebAssembly.Module | undefined;
let engine: Engine | undefined;

/** Loads the engine. Call this only if `engine.wasm` is not served from beside this module. */
export async function load(wasm: Uint8Array | ArrayBuffer | Blob | URL | string): Promise<void> {
  module = await WebAssembly.compile(await (await open(wasm)).arrayBuffer());
  engine = undefined;
}

async function started(): Promise<Engine> {
  if (!module) await load(new URL("./engine.wasm", import.meta.url));
  if (!engine || engine.hasCrashed) engine = await Engine.start(module as WebAssembly.Module);
  return engine;
}

/** Checks a `vole`, `zkboo` or Groth16 proof. A false proof is an answer, not an error. */
export async function verify(claim: LocalClaim): Promise<Verdict> {
  checkFields(claim, CLAIM_FIELDS, "trusted_setup" in claim ? PRINTED_FIELDS : []);
  const { verifier_hash, any_statement, min_security_bits: security_bits } = claim;
  const request = { ...statementOf(claim), verifier_hash, any_statement, security_bits };
  const isSnarkjs = !isBytes(claim.proof) && claim.proof?.constructor === Object;
  const proof = isSnarkjs ? encoded(toJson(claim.proof)) : bytesOf(claim.proof, "proof");
  const { statement, ...answer } = (await started()).verify(request, proof, fileOf(claim));
  return { ...statement, ...answer, checked: true } as Verdict;
}

/** Makes a `vole` proof, and checks it. The secret stays on this device. */
export async function prove(
  request: LocalRequest,
): Promise<{ statement: Statement; proof: Uint8Array<ArrayBuffer> }> {
  checkFields(request, WITNESS_FIELDS, ["security_bits"]);
  const { security_bits } = request;
  const wanted = { ...statementOf(request), security_bits, has_input: "input" in request };
  return (await started()).prove(wanted, witnessOf(request), fileOf(request));
}

/** A misspelt field would otherwise drop a part of the statement. */
function checkFields(given: object, ...allowed: string[][]): void {
  const known = [STATEMENT_FIELDS, ...allowed].flat();
  const unknown = Object.keys(given).find((field) => !known.includes(field));
  if (unknown !== undefined) throw new TypeError(`there is no field ${JSON.stringify(unknown)}`);
}

function statementOf(given: LocalCircuit & StatementOptions): EngineRequest {
  const { circuit, system, context, context_text } = given;
  if (context !== undefined && context_text !== undefined) {
    throw new TypeError('give only one of "context" and "context_text"');
  }
  const params = Object.entries(given.params ?? {}).map(([key, value]) => [key, String(value)]);
  return {
    circuit,
    system,
    params: Object.fromEntries(params),
    public: given.public,
    context: context_text === undefined ? context : toHex(encoded(context_text)),
  };
}

function witnessOf(witness: Witness): Uint8Array {
  if (WITNESS_FIELDS.filter((field) => field in witness).length !== 1) {
    throw new TypeError('give exactly one of "text", "hex", "bytes" and "input"');
  }
  if ("bytes" in witness) return bytesOf(witness.bytes, "bytes");
  if ("hex" in witness) return fromHex(witness.hex);
  return encoded("text" in witness ? witness.text : toJson(witness.input));
}

function fileOf({ circuit_file: file }: LocalCircuit): Uint8Array | undefined {
  if (file === undefined) return undefined;
  return typeof file === "string" ? encoded(file) : bytesOf(file, "circuit_file");
}

/** `TextEncoder` would take `undefined` for the empty text, and prove that. */
function encoded(text: string): Uint8Array {
  if (typeof text !== "string") throw new TypeError("a text must be a string");
  return new TextEncoder().encode(text);
}
