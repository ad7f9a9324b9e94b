import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { Client } from "proofmill";
import { prove, verify } from "proofmill/local";
import { digest, inRoot, read, serve, small } from "./support.js";

const FORMAT = "tests/fixtures/format";

test("the engine and the page are each under 600 kB when gzipped", () => {
  for (const file of ["engine.wasm", "verify.html"]) {
    const { length } = gzipSync(readFileSync(`node_modules/proofmill/dist/${file}`));
    assert.ok(length < 600_000, `${file} has ${length} bytes`);
  }
});

test("every proof that the format pins is valid, and not with one bit changed", async () => {
  const lines = String(read(`${FORMAT}/verify.txt`))
    .trim()
    .split("\n");
  assert.equal(
    lines.length,
    readdirSync(inRoot(FORMAT)).filter((it) => it.endsWith(".proof")).length,
  );
  for (const line of lines) {
    const [, name, circuit] = /verify (\S+) --circuit (\S+)/.exec(line);
    const proof = read(`${FORMAT}/${name}`);
    const circuit_file = circuit.includes(".") ? read(`${FORMAT}/${circuit}`) : undefined;
    const claim = {
      proof,
      ...(circuit_file ? { circuit_file } : { circuit }),
      any_statement: true,
      min_security_bits: 0,
    };
    assert.equal((await verify(claim)).reason, null, name);
    proof[proof.length - 40] ^= 1;
    assert.equal((await verify(claim)).valid, false, name);
  }
});

test("a proof from this device verifies natively, and only for its own statement", async (t) => {
  const { cwd, run } = await serve(t);
  const circuit_file = String(read("examples/zk/adult.zk"));
  const input = { ...JSON.parse(read("examples/zk/adult.json")), born: 19900214n };
  const { statement, proof } = await prove({ circuit_file, input, context_text: "order 17" });
  writeFileSync(`${cwd}/adult.proof`, proof);
  const native = run(
    "verify",
    "adult.proof",
    "--circuit",
    inRoot("examples/zk/adult.zk"),
    "--any-statement",
  );
  assert.deepEqual(native, { ...native, ...statement, valid: true });

  const claim = { circuit_file, proof, public: statement.public, context_text: "order 17" };
  assert.equal((await verify(claim)).valid, true);
  for (const other of [
    { context_text: undefined },
    { public: ["20081230", statement.public[1]] },
    { system: "zkboo" },
    { min_security_bits: 129 },
    { verifier_hash: "0".repeat(64) },
    { circuit_file: circuit_file.replace("<=", ">=") },
    { proof: proof.subarray(1) },
  ]) {
    assert.equal((await verify({ ...claim, ...other })).valid, false, Object.keys(other)[0]);
  }
  await assert.rejects(verify({ ...claim, public: undefined }), /name the public values/);
  await assert.rejects(verify({ ...claim, circuit_file: "" }), /empty/);
  const tooYoung = prove({ circuit_file, input: { ...input, born: 20200101 } });
  await assert.rejects(tooYoung, { code: "FALSE_WITNESS" });
});

test("a job serves as the statement, whatever else is printed in it", async (t) => {
  const service = await serve(t, "--workers", "0");
  const client = new Client(service.url);
  const { id } = await client.submit({ ...small("a"), labels: { order: "17" } });
  const queued = await client.get(id, { explain: true });
  await service.restart();
  const ended = await client.wait(id);
  const operators = service.run("jobs", "get", id, "--all-tenants", "--data-dir", "proofmill-data");
  const proof = await client.download(id);
  for (const job of [{ ...queued, queue_position: 1 }, ended, operators]) {
    assert.equal((await verify({ ...job, proof })).valid, true);
    assert.equal((await verify({ ...job, proof, public: [digest("b")] })).valid, false);
  }
});

test("each proof draws new randomness", async () => {
  const request = { circuit: "sha256", text: "abc" };
  const [first, second] = [await prove(request), await prove(request)];
  assert.deepEqual([first.statement.system, first.statement.public], ["vole", [digest("abc")]]);
  assert.notDeepEqual(first.proof, second.proof);
  await assert.rejects(prove({ circuit: "sha256", text: undefined }), TypeError);
});

test("a field of the wrong name or type is never passed over", async () => {
  const buffer = (bytes) => Uint8Array.from(bytes).buffer;
  const { statement, proof } = await prove({ circuit: "sha256", bytes: buffer([97]) });
  assert.deepEqual(statement.public, [digest("a")]);
  const [claim, file] = [
    { proof: buffer(proof), any_statement: true },
    read("examples/zk/adult.zk"),
  ];
  assert.equal((await verify(claim)).valid, true);
  assert.equal((await verify({ ...claim, circuit_file: buffer(file) })).valid, false);
  for (const wrong of [
    { circuit_file: new Blob([file]) },
    { contextText: "nonce" },
    { security_bits: 256 },
    { min_security_bits: Number.NaN },
  ]) {
    await assert.rejects(verify({ ...claim, ...wrong }), TypeError);
  }
  await assert.rejects(verify({ ...claim, circuit: "sha256", circuit_file: file }), /only one of/);
  await assert.rejects(prove({ circuit: "sha256", bytes: "abc" }), TypeError);
  await assert.rejects(prove({ circuit: "sha256", input: { a: 1 } }), /hashes a message/);
});

test("Groth16 proofs verify on both curves, from snarkjs and from proofmill's setup", async () => {
  for (const [name, code] of [
    ["merkle", null],
    ["multiplier-bls12-381", null],
    ["multiplier-no-contribution", "INSUFFICIENT_SECURITY"],
  ]) {
    const file = (file) => read(`proofs/groth16/fixtures/${name}/${file}.json`);
    const [proof, values] = [JSON.parse(file("proof")), JSON.parse(file("public"))];
    const claim = { circuit_file: file("verification_key"), proof, public: values };
    assert.equal((await verify(claim)).reason_code, code);
    const other = await verify({ ...claim, public: values.with(0, "1"), min_security_bits: 0 });
    assert.equal(other.reason_code, "FALSE_PROOF");
  }
  for (const [proof, key] of [
    ["mimc-groth16", "groth16/verifying.key"],
    ["circom", "verification_key.json"],
  ]) {
    const stored = (path) => read(`tests/fixtures/0.1.0/${path}`);
    const claim = { proof: stored(`proofs/${proof}.proof`), any_statement: true };
    assert.equal((await verify({ ...claim, circuit_file: stored(key) })).reason, null);
    await assert.rejects(verify(claim), { code: "CIRCUIT_NOT_FOUND" });
  }
});

test("a system that the engine lacks gets no verdict", async () => {
  const proof = read("tests/fixtures/0.1.0/proofs/mimc-stark.proof");
  await assert.rejects(verify({ proof, any_statement: true }), { code: "UNKNOWN_SYSTEM" });
});

test("a deeply nested or enormous circuit is an error, and spoils no later call", async () => {
  const { statement, proof } = await prove({ circuit: "sha256", text: "abc" });
  for (const circuit_file of [
    `secret a: u8\nassert ${"(".repeat(50_000)}a`,
    "secret a: bytes[536870913]\npublic b = a[0]",
    "secret a: u8[65536][65537]\npublic b = a[0][0]",
    "4294967297 4294967299\n2 1 1\n1 1\n\n2 1 0 1 2 AND\n",
  ]) {
    await assert.rejects(verify({ proof, circuit_file, any_statement: true }), (error) => {
      assert.notEqual(error.code, "INTERNAL", circuit_file.slice(0, 30));
      return true;
    });
  }
  assert.equal((await verify({ ...statement, proof })).valid, true);
});
