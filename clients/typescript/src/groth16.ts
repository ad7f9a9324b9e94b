/** snarkjs's `groth16.fullProve`, done by the service. */

import type { Client } from "./client.js";
import { toHex } from "./encoding.js";
import { ProofmillError } from "./errors.js";
import { type FileSource, open } from "./files.js";
import type { CallOptions } from "./transport.js";
import type { Input, SnarkjsResult } from "./types.js";

const PIECE_BYTES = 16 << 20;

export class Groth16 {
  readonly #client: Client;

  constructor(client: Client) {
    this.#client = client;
  }

  /** Proves a circom circuit that is registered under this name. */
  fullProve(input: Input, circuit: string, options?: CallOptions): Promise<SnarkjsResult>;
  /** Takes snarkjs's arguments. The files are hashed on each call, and uploaded only once. */
  fullProve(
    input: Input,
    wasm: FileSource,
    zkey: FileSource,
    options?: CallOptions,
  ): Promise<SnarkjsResult>;
  async fullProve(
    input: Input,
    second: FileSource,
    third?: FileSource | CallOptions,
    fourth?: CallOptions,
  ): Promise<SnarkjsResult> {
    const options = isFile(third) ? fourth : third;
    const circuit = isFile(third) ? await this.#register(third, second, options) : String(second);
    const { job } = await this.#client.prove({ circuit, input }, options);
    return this.#client.exportSnarkjs(job.id, options);
  }

  /** Returns a name that follows from the files' contents, and uploads them if the name is new. */
  async #register(zkey: FileSource, wasm: FileSource, options?: CallOptions): Promise<string> {
    const file = new Blob([await open(zkey, options?.signal), await open(wasm, options?.signal)]);
    const name = `circom-${toHex(await fingerprint(file, options?.signal)).slice(0, 56)}`;
    try {
      await this.#client.getCircuit(name, options);
    } catch (error) {
      if (!(error instanceof ProofmillError) || error.code !== "CIRCUIT_NOT_FOUND") throw error;
      await this.#client.uploadCircuit(name, file, options);
    }
    return name;
  }
}

function isFile(value: FileSource | CallOptions | undefined): value is FileSource {
  if (typeof value === "object" && "data" in value) return true;
  const kinds = [Blob, Uint8Array, ArrayBuffer, URL];
  return typeof value === "string" || kinds.some((kind) => value instanceof kind);
}

/** Web Crypto cannot hash a stream, so each piece is hashed together with the hash so far. */
async function fingerprint(file: Blob, signal?: AbortSignal): Promise<Uint8Array> {
  let hash = new ArrayBuffer(32);
  for (let start = 0; start < file.size; start += PIECE_BYTES) {
    signal?.throwIfAborted();
    const piece = new Blob([hash, file.slice(start, start + PIECE_BYTES)]);
    hash = await crypto.subtle.digest("SHA-256", await piece.arrayBuffer());
  }
  return new Uint8Array(hash);
}
