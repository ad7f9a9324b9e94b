/**
 * Verifies and proves on this device, with no service. The work blocks its thread, so in a page,
 * give large proofs to a Web Worker.
 */

import { fromHex, toHex, toJson } from "./encoding.js";
import { Engine, type EngineRequest } from "./engine.js";
import { open } from "./files.js";
import type {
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
  circuit_file?: Uint8Array | string;
}

export type LocalClaim = Expected & LocalCircuit & { proof: Uint8Array | Groth16Proof };
export type LocalRequest = LocalCircuit & Witness & StatementOptions & { security_bits?: number };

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
  const { verifier_hash, any_statement, min_security_bits: security_bits } = claim;
  const request = { ...statementOf(claim), verifier_hash, any_statement, security_bits };
  if (typeof claim.proof !== "object") {
    throw new TypeError("a proof is a Uint8Array, or the object in snarkjs's proof.json");
  }
  const proof = ArrayBuffer.isView(claim.proof) ? claim.proof : encoded(toJson(claim.proof));
  const { statement, ...answer } = (await started()).verify(request, proof, fileOf(claim));
  return { ...statement, ...answer, checked: true } as Verdict;
}

/** Makes a proof, and checks it. The default system is `vole`. The secret stays on this device. */
export async function prove(
  request: LocalRequest,
): Promise<{ statement: Statement; proof: Uint8Array<ArrayBuffer> }> {
  const wanted = { ...statementOf(request), security_bits: request.security_bits };
  return (await started()).prove(wanted, witnessOf(request), fileOf(request));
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
  if (["text", "hex", "bytes", "input"].filter((field) => field in witness).length !== 1) {
    throw new TypeError('give exactly one of "text", "hex", "bytes" and "input"');
  }
  if ("bytes" in witness) return witness.bytes;
  if ("hex" in witness) return fromHex(witness.hex);
  return encoded("text" in witness ? witness.text : toJson(witness.input));
}

function fileOf({ circuit_file: file }: LocalCircuit): Uint8Array | undefined {
  return typeof file === "string" ? encoded(file) : file;
}

/** `TextEncoder` would take `undefined` for the empty text, and prove that. */
function encoded(text: string): Uint8Array {
  if (typeof text !== "string") throw new TypeError("a text must be a string");
  return new TextEncoder().encode(text);
}
