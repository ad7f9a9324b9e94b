/** Checks one proof away from the page's thread, so that a large proof does not freeze the page. */

import { Engine, type EngineVerdict } from "../src/engine.js";
import type { ProofmillError } from "../src/errors.js";

export interface Task {
  module: WebAssembly.Module;
  proof: Uint8Array;
  circuit?: Uint8Array;
  publicJson?: string;
}

export type Outcome = EngineVerdict | { error: string };

async function check({ module, proof, circuit, publicJson }: Task): Promise<Outcome> {
  try {
    const engine = await Engine.start(module);
    return engine.verify({ any_statement: true, public_json: publicJson }, proof, circuit);
  } catch (error) {
    const { code, message } = error as ProofmillError;
    const otherSystem =
      "this page checks only vole, ZKBoo and Groth16 proofs; for any other, use `proofmill verify`";
    return {
      error: code === "UNKNOWN_SYSTEM" || message.includes("--features") ? otherSystem : message,
    };
  }
}

addEventListener("message", async (event: MessageEvent<Task>) =>
  postMessage(await check(event.data)),
);
