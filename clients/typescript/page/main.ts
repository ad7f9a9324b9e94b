/** Takes the files that a person gives, and checks the proof whenever they change. */

import { fromBase64 } from "../src/encoding.js";
import { type Role, roleOf, textOf } from "./roles.js";
import { byId, element, showStatement, showVerdict } from "./view.js";
import { isBuiltIn } from "./words.js";
import type { Outcome, Task } from "./worker.js";

const MAX_FILE_MIB = 256;
const NOT_CHECKED = "The proof has not been checked";

const chosen = new Map<Role, { name: string; bytes: Uint8Array }>();
const workerUrl = URL.createObjectURL(new Blob([byId("worker").textContent ?? ""]));
const compiled = compileEngine();
/** The check that is under way. Any change of the files ends it. */
let worker: Worker | undefined;

async function compileEngine(): Promise<WebAssembly.Module> {
  const packed = new Blob([fromBase64(byId("engine").textContent ?? "")]).stream();
  const wasm = new Response(packed.pipeThrough(new DecompressionStream("gzip")));
  return WebAssembly.compile(await wasm.arrayBuffer());
}

function stopChecking(): void {
  worker?.terminate();
  worker = undefined;
}

function refuse(error: unknown): void {
  stopChecking();
  showVerdict("unknown", NOT_CHECKED, error instanceof Error ? error.message : String(error));
}

async function add(files: File[]): Promise<void> {
  // The last verdict must not seem to be about the new files.
  stopChecking();
  showVerdict("", "Checking…");
  const added: typeof chosen = new Map();
  for (const file of files) {
    if (file.size > MAX_FILE_MIB << 20)
      throw new Error(`“${file.name}” exceeds ${MAX_FILE_MIB} MiB.`);
    const bytes = new Uint8Array(await file.arrayBuffer());
    const role = roleOf(file.name, bytes);
    const other = added.get(role);
    if (other) throw new Error(`Give only one of “${other.name}” and “${file.name}”.`);
    added.set(role, { name: file.name, bytes });
  }
  for (const [role, file] of added) chosen.set(role, file);
  await check();
}

function listFiles(): void {
  const items = Array.from(chosen, ([role, { name }]) => {
    const [item, remove] = [element("li", `${role}: ${name}`), element("button", "Remove")];
    remove.addEventListener("click", () => {
      chosen.delete(role);
      check().catch(refuse);
    });
    item.append(remove);
    return item;
  });
  byId("chosen").replaceChildren(...items);
}

async function check(): Promise<void> {
  stopChecking();
  listFiles();
  const [proof, circuit] = [chosen.get("Proof"), chosen.get("Circuit")];
  const values = chosen.get("Public values");
  if (!proof) {
    showVerdict("", "Add the proof");
    byId("result").hidden = chosen.size === 0;
    return;
  }
  const isSnarkjs = textOf(proof.bytes.subarray(0, 4096)).trimStart().startsWith("{");
  if (isSnarkjs && !(circuit && values)) {
    return refuse("A proof.json also needs its public.json and its verification_key.json.");
  }
  if (values && !isSnarkjs) {
    return refuse(`This proof has its own public values, so remove “${values.name}”.`);
  }

  showVerdict("", "Checking…");
  const mine = new Worker(workerUrl);
  worker = mine;
  mine.addEventListener("error", () => refuse("This browser could not run the check."));
  mine.addEventListener("message", ({ data: outcome }: MessageEvent<Outcome>) => {
    if (worker !== mine) return;
    if ("error" in outcome) return refuse(sentence(outcome.error));
    stopChecking();
    const { valid, reason, reason_code, statement } = outcome;
    if (circuit && reason_code === "STATEMENT_MISMATCH" && statement && isBuiltIn(statement)) {
      return refuse(
        `This proof is not about the circuit in “${circuit.name}”. Remove that file to read what it is about.`,
      );
    }
    if (valid) showVerdict("valid", "The proof is valid", "Read below what it shows.");
    else showVerdict("invalid", "The proof is not valid", sentence(reason ?? ""));
    if (!statement) return;
    // After a mismatch, the file that was given is not the proof's circuit.
    const own = reason_code === "STATEMENT_MISMATCH" ? undefined : circuit;
    const source = own && valid && statement.circuit === "zk" ? textOf(own.bytes) : undefined;
    showStatement(statement, valid, own && { name: own.name, source });
  });
  const task: Task = {
    module: await compiled,
    proof: proof.bytes,
    circuit: circuit?.bytes,
    publicJson: values && textOf(values.bytes),
  };
  mine.postMessage(task);
}

function sentence(message: string): string {
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}

const picker = byId("files") as HTMLInputElement;
picker.addEventListener("change", () => {
  add(Array.from(picker.files ?? [])).catch(refuse);
  picker.value = "";
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  add(Array.from(event.dataTransfer?.files ?? [])).catch(refuse);
});
