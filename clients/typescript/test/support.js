import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const binary = process.env.PROOFMILL_TEST_BINARY;

export const inRoot = (path) => join(process.env.PROOFMILL_TEST_ROOT, path);
export const read = (path) => readFileSync(inRoot(path));
export const digest = (text) => createHash("sha256").update(text).digest("hex");
export const small = (text) => ({ circuit: "sha256", system: "vole", text });

/** Starts the built binary in a folder of its own. The service stops when the test ends. */
export async function serve(test, ...flags) {
  const cwd = mkdtempSync(join(tmpdir(), "proofmill-"));
  let [child, address] = [undefined, "127.0.0.1:0"];
  const stop = async () => {
    if (child.kill("SIGKILL")) await once(child, "exit");
  };
  const start = async (...flags) => {
    const words = ["serve", "--listen", address, "--metrics-listen", "127.0.0.1:0", ...flags];
    child = spawn(binary, [...words, "--device", "cpu"], { cwd });
    for await (const line of createInterface({ input: child.stderr })) {
      const log = JSON.parse(line);
      if (log.message !== "serving") continue;
      address = log.address;
      break;
    }
    child.stderr.resume();
  };
  await start(...flags);
  test.after(async () => {
    await stop();
    rmSync(cwd, { recursive: true });
  });
  const run = (...words) => JSON.parse(execFileSync(binary, [...words, "--json"], { cwd }));
  const restart = (...flags) => stop().then(() => start(...flags));
  return { url: `http://${address}`, cwd, run, stop, restart };
}

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}
