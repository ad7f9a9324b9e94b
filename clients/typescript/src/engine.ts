/** Calls the Rust engine, which is a WebAssembly module. `proofs/wasm` is the other side. */

import { toJson } from "./encoding.js";
import { type Problem, ProofmillError } from "./errors.js";
import type { Statement } from "./types.js";

interface Exports {
  memory: WebAssembly.Memory;
  allocate(buffer: number, length: number): number;
  address(buffer: number): number;
  length(buffer: number): number;
  verify(): void;
  prove(): void;
}

export interface EngineRequest {
  circuit?: string;
  verifier_hash?: string;
  system?: string;
  params?: Record<string, string>;
  public?: readonly string[];
  public_json?: string;
  context?: string;
  any_statement?: boolean;
  security_bits?: number;
  /** Whether the witness came from `input`. */
  has_input?: boolean;
}

export interface EngineVerdict {
  valid: boolean;
  reason: string | null;
  reason_code: string | null;
  /** Null if the proof's statement cannot be read. */
  statement: Statement | null;
}

const NO_BYTES = new Uint8Array();

/** One instance of the module. Its calls block their thread. */
export class Engine {
  readonly #exports: Exports;
  /** A call that stops halfway, as when memory runs out, leaves the instance unusable. */
  hasCrashed = false;

  private constructor(exports: Exports) {
    this.#exports = exports;
  }

  static async start(module: WebAssembly.Module): Promise<Engine> {
    const fill_random = (address: number, length: number) => {
      crypto.getRandomValues(engine.#bytes(address, length));
    };
    const { exports } = await WebAssembly.instantiate(module, { host: { fill_random } });
    const engine: Engine = new Engine(exports as unknown as Exports);
    return engine;
  }

  verify(request: EngineRequest, proof: Uint8Array, circuit?: Uint8Array): EngineVerdict {
    return this.#call<EngineVerdict>("verify", request, proof, circuit)[0];
  }

  prove(request: EngineRequest, witness: Uint8Array, circuit?: Uint8Array) {
    const [answer, proof] = this.#call<{ statement: Statement }>(
      "prove",
      request,
      witness,
      circuit,
    );
    return { statement: answer.statement, proof };
  }

  #call<Answer>(
    name: "verify" | "prove",
    request: EngineRequest,
    data: Uint8Array,
    circuit: Uint8Array | undefined,
  ): [Answer, Uint8Array<ArrayBuffer>] {
    if (circuit?.length === 0) {
      throw new ProofmillError({ code: "INVALID_FIELD", detail: "the circuit's file is empty" });
    }
    const inputs = [new TextEncoder().encode(toJson(request)), data, circuit ?? NO_BYTES];
    try {
      if (this.hasCrashed) throw new Error("an earlier call has crashed");
      for (const [buffer, bytes] of inputs.entries()) {
        this.#bytes(this.#exports.allocate(buffer, bytes.length), bytes.length).set(bytes);
      }
      this.#exports[name]();
    } catch (cause) {
      this.hasCrashed = true;
      const detail = `the engine could not ${name} this; the files may be too large for WebAssembly`;
      throw new ProofmillError({ code: "INTERNAL", detail }, { cause });
    }
    const read = (buffer: number) =>
      this.#bytes(this.#exports.address(buffer), this.#exports.length(buffer)).slice();
    const answer = JSON.parse(new TextDecoder().decode(read(0))) as Answer & { problem?: Problem };
    if (answer.problem) throw new ProofmillError(answer.problem);
    return [answer, read(1)];
  }

  /** WebAssembly's numbers arrive signed, so an address above 2 GiB is negative. */
  #bytes(address: number, length: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.#exports.memory.buffer, address >>> 0, length >>> 0);
  }
}
