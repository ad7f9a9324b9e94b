// Times the built engine beside the native one, on a `vole` proof of one SHA-256 block.
// Usage: node clients/typescript/bench.js [PROOFMILL], after clients/typescript/build and a release build.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { prove, verify } from "./dist/local.js";

const ROUNDS = 5;
const binary = process.argv[2] ?? "target/release/proofmill";
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function milliseconds(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

const { length } = gzipSync(readFileSync(new URL("dist/engine.wasm", import.meta.url)));
console.log(`The engine has ${length} bytes when gzipped.`);
const request = { circuit: "sha256", text: "x".repeat(55) };
const { statement, proof } = await prove(request);
const check = async () => {
  if (!(await verify({ ...statement, proof })).valid) throw new Error("the proof is invalid");
};
const rounds = { verify: [], prove: [] };
for (let round = 0; round < ROUNDS; round++) {
  const flags = ["--system", "vole", "--text", request.text, "--threads", "1", "--seconds", "1"];
  const native = JSON.parse(execFileSync(binary, ["bench", "sha256", ...flags, "--json"]));
  // The engine checks each proof that it makes.
  for (const [name, work, nativeTime] of [
    ["verify", check, native.verify_ms],
    ["prove", () => prove(request), native.prove_ms + native.verify_ms],
  ]) {
    const times = [];
    while (times.length < 15) times.push(await milliseconds(work));
    rounds[name].push([median(times), nativeTime, median(times) / nativeTime]);
  }
}
for (const [name, figures] of Object.entries(rounds)) {
  const [wasm, native, ratio] = [0, 1, 2].map((at) =>
    median(figures.map((it) => it[at])).toFixed(2),
  );
  console.log(`${name}: ${wasm} ms, and ${native} ms natively, so ${ratio} times`);
}
