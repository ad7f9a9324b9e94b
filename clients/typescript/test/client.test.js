import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Client } from "proofmill";
import { collect, digest, inRoot, read, serve, small } from "./support.js";

const product = (name) => inRoot(`proofs/groth16/fixtures/multiplier/${name}`);

test("a proof is made and verified, and another statement is refused", async (t) => {
  const client = new Client((await serve(t)).url);
  const { job, proof } = await client.prove({ circuit: "sha256", bytes: Uint8Array.of(0, 255) });
  assert.deepEqual(job.public, [digest(Uint8Array.of(0, 255))]);
  assert.equal(proof.length, job.proof_bytes);
  assert.equal((await client.verify({ ...job, proof })).valid, true);
  const verdicts = await client.verifyBatch([
    { ...job, job_id: job.id },
    { ...job, proof, context: "00" },
    { ...job, proof, circuit: "nope" },
  ]);
  const codes = verdicts.map((verdict) => verdict.reason_code);
  assert.deepEqual(codes, [null, "STATEMENT_MISMATCH", "CIRCUIT_NOT_FOUND"]);
  await client.delete(job.id);
  await assert.rejects(client.get(job.id), { code: "JOB_NOT_FOUND", status: 404 });
  await assert.rejects(client.deleteCircuit(".."), TypeError);
});

test("fullProve takes snarkjs's arguments, gives its result, and uploads once", async (t) => {
  const methods = [];
  const spy = (url, init) => {
    methods.push(init.method);
    return fetch(url, init);
  };
  const client = new Client((await serve(t)).url, { fetch: spy });
  const [wasm, zkey] = [product("circuit.wasm"), product("circuit.zkey")];
  const result = await client.groth16.fullProve({ a: 2n ** 100n, b: "3" }, wasm, zkey);
  assert.deepEqual(result.publicSignals, [String(3n * 2n ** 100n)]);
  const fromSnarkjs = JSON.parse(read("proofs/groth16/fixtures/multiplier/proof.json"));
  assert.deepEqual(Object.keys(result), ["proof", "publicSignals"]);
  assert.deepEqual(Object.keys(result.proof).sort(), Object.keys(fromSnarkjs).sort());

  const bytes = read("proofs/groth16/fixtures/multiplier/circuit.wasm");
  await client.groth16.fullProve(
    { a: 3, b: 11 },
    { type: "mem", data: bytes },
    new URL(`file://${zkey}`),
  );
  assert.equal(methods.filter((method) => method === "PUT").length, 1);
  const [{ name }] = await collect(client.listCircuits());
  assert.deepEqual((await client.groth16.fullProve({ a: 3, b: 11 }, name)).publicSignals, ["33"]);
  const claim = { circuit: name, public: result.publicSignals, proof: result.proof };
  assert.equal((await client.verify(claim)).valid, true);

  const rounded = client.groth16.fullProve({ a: 2 ** 60, b: 3 }, name);
  await assert.rejects(rounded, { message: /^"a" is not an exact whole number/ });
  await assert.rejects(client.groth16.fullProve({}, "missing.wasm", zkey), /missing\.wasm/);
});

test("a job that fails gives its code and its id", async (t) => {
  const client = new Client((await serve(t)).url);
  await client.uploadCircuit("product", [product("circuit.zkey"), product("circuit.wasm")]);
  const key = JSON.parse(new TextDecoder().decode(await client.downloadCircuit("product")));
  assert.equal(key.protocol, "groth16");
  const request = { circuit: "product", input: { a: 3, b: 11 } };
  assert.match(await client.exportCalldata((await client.prove(request)).job.id), /^\["0x/);
  const failure = { code: "FALSE_WITNESS", jobId: /^[-0-9a-f]{36}$/ };
  await assert.rejects(client.prove({ ...request, public: ["34"] }), failure);
});

test("a lost reply makes no second job, and a wait and the feed outlast a restart", async (t) => {
  const service = await serve(t, "--workers", "0");
  let losses = 1;
  const lossy = async (url, init) => {
    const response = await fetch(url, init);
    if (init.method === "POST" && losses-- > 0) throw new TypeError("fetch failed");
    return response;
  };
  const client = new Client(service.url, { fetch: lossy });
  await client.cancel((await client.submit(small("before"))).id);
  const feed = await client.endedJobs({ fromNow: true, withProofs: true });
  const cancelled = await client.cancel((await client.submit(small("a"))).id);
  const ended = feed[Symbol.asyncIterator]();
  assert.equal((await ended.next()).value.job.id, cancelled.id);

  let restarted;
  const onSubmitted = () => {
    restarted = service.restart();
  };
  const { job, proof } = await client.prove(small("b"), { onSubmitted });
  await restarted;
  assert.deepEqual((await ended.next()).value, { job, proof, cursor: feed.cursor });
  assert.equal((await collect(client.listJobs())).length, 3);
  const waiting = ended.next();
  feed.close();
  assert.equal((await waiting).done, true);
});

test("an abort ends a wait, a stream and a retry, and keeps the job", async (t) => {
  const service = await serve(t, "--workers", "0");
  const client = new Client(service.url);
  const soon = () => ({ signal: AbortSignal.timeout(500) });
  const aborted = { name: "TimeoutError" };
  const { id } = await client.submit(small("a"));
  await assert.rejects(client.wait(id, soon()), aborted);
  await assert.rejects(collect(client.watch(id, soon())), aborted);
  await assert.rejects(client.endedJobs(soon()).then(collect), aborted);

  const changes = client.watch(id);
  assert.equal((await changes.next()).value.state, "queued");
  await client.cancel(id);
  assert.deepEqual(
    (await collect(changes)).map((job) => job.state),
    ["cancelled"],
  );
  await service.stop();
  await assert.rejects(client.usage(soon()), aborted);
  await assert.rejects(new Client(service.url, { retrySeconds: 0.2 }).usage(), {
    code: "UNREACHABLE",
  });
});

test("many jobs are submitted, listed and removed, and a full queue is waited out", async (t) => {
  const service = await serve(t, "--workers", "0", "--max-queued-jobs", "150");
  const { key } = service.run("keys", "create", "--tenant", "a", "--data-dir", "proofmill-data");
  const client = new Client(service.url, { apiKey: `${key}\n` });
  const jobs = await client.submitBatch(Array.from({ length: 150 }, () => small("a")));
  assert.deepEqual(await collect(client.listJobs({ state: "queued" })), jobs.toReversed());
  assert.deepEqual(await client.getMany({ ids: [jobs[0].id] }), [jobs[0]]);
  await assert.rejects(new Client(service.url).usage(), { code: "BAD_API_KEY" });
  const hasty = new Client(service.url, { apiKey: key, retrySeconds: 0 });
  await assert.rejects(hasty.submit(small("b")), { code: "QUEUE_FULL", retryAfter: 1 });

  const patient = client.submit(small("b"));
  assert.equal(await client.cancelMany({ ids: [] }), 0);
  assert.equal(await client.cancelMany({ ids: jobs.map((job) => job.id) }), 150);
  await patient;
  assert.equal(await client.deleteMany({ filter: {} }), 150);
  assert.equal((await client.usage()).queued_jobs, 1);
});

test("a filter selects by circuit, labels and time, and never more by accident", async (t) => {
  const client = new Client((await serve(t, "--workers", "0")).url);
  const old = await client.submit({ ...small("a"), labels: { team: "a=b &c", run: "1" } });
  await setTimeout(10);
  const created_since = new Date().toISOString();
  const [second, other] = await client.submitBatch([
    { ...small("a"), labels: { team: "a=b &c", run: "2" } },
    { circuit: "sha1", text: "a" },
  ]);
  assert.deepEqual([old.labels, other.labels], [{ team: "a=b &c", run: "1" }, {}]);
  for (const [filter, jobs] of [
    [{ circuit_name: "sha1" }, [other]],
    [{ labels: { team: "a=b &c" } }, [second, old]],
    [{ labels: { team: "a=b &c", run: "1" } }, [old]],
    [{ labels: { run: "" } }, []],
    [{ created_since }, [other, second]],
    [{ created_before: created_since }, [old]],
    [{ created_since, circuit_name: "sha256", state: "queued" }, [second]],
  ]) {
    assert.deepEqual(await collect(client.listJobs(filter)), jobs);
    assert.deepEqual(await client.getMany({ filter }), jobs);
  }
  for (const [filter, error] of [
    [{ circuit_name: "" }, { code: "INVALID_FIELD" }],
    [{ circuitName: "sha1" }, { status: 400 }],
    [{ labels: {} }, TypeError],
    [{ labels: { run: undefined } }, TypeError],
  ]) {
    await assert.rejects(collect(client.listJobs(filter)), error);
    for (const method of ["getMany", "cancelMany", "deleteMany"]) {
      await assert.rejects(client[method]({ filter }), error);
    }
  }
  assert.equal(await client.cancelMany({ filter: { labels: { team: "a=b &c" } } }), 2);
  assert.equal(await client.deleteMany({ filter: { labels: { run: "2" } } }), 1);
});

test("a queued job says why it is waiting, but only when asked", async (t) => {
  const client = new Client((await serve(t, "--workers", "0")).url);
  const { id } = await client.submit(small("a"));
  assert.equal((await client.get(id)).wait_reason_code, undefined);
  const explained = await client.get(id, { explain: true });
  assert.equal(explained.wait_reason_code, "NO_WORKER");
  assert.match(explained.wait_reason, /worker/);
});

test("daily usage outlasts its jobs, and is read a page at a time", async (t) => {
  const oneRowEach = (url, init) => {
    if (url.pathname.endsWith("/daily")) url.searchParams.set("page_size", "1");
    return fetch(url, init);
  };
  const client = new Client((await serve(t)).url, { fetch: oneRowEach });
  const { job } = await client.prove(small("a"));
  await client.prove({ circuit: "sha1", text: "a" });
  assert.equal(await client.deleteMany({ filter: {} }), 2);
  const rows = await collect(client.dailyUsage());
  assert.deepEqual(rows.map((row) => row.circuit_name).sort(), ["sha1", "sha256"]);
  const day = job.end_time.slice(0, 10);
  const ofTheDay = await collect(client.dailyUsage({ since: day, until: day }));
  const row = ofTheDay.find((row) => row.circuit_name === "sha256");
  assert.deepEqual([row.jobs_succeeded, row.proof_bytes], [1, job.proof_bytes]);
  assert.ok(job.cpu_seconds > 0 && row.cpu_seconds === job.cpu_seconds);
  assert.deepEqual(await collect(client.dailyUsage({ until: "2020-01-01" })), []);
  assert.deepEqual(await collect(client.dailyUsage({ since: "2999-01-01" })), []);
  await assert.rejects(collect(client.dailyUsage({ since: "May" })), { code: "INVALID_FIELD" });
});

test("a proxy's outage is retried, and its redirect is not followed", async (t) => {
  const statuses = [502, 307, 200];
  const proxy = createServer((_, response) =>
    response.writeHead(statuses.shift(), { location: "/" }).end(),
  );
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  const client = new Client(`http://127.0.0.1:${proxy.address().port}`);
  await assert.rejects(client.submit(small("a")), { code: "UNREACHABLE", status: 307 });
  assert.deepEqual(statuses, [200]);
});
