/** Checks one proof away from the page's thread, so that a large proof does not freeze the page. */

import { Engine, type EngineVerdict } from "../src/engine.js";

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
    return { error: (error as Error).message };
  }
}

addEventListener("message", async (event: MessageEvent<Task>) =>
  postMessage(await check(event.data)),
);
