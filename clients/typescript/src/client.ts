import { bytesOf, isBytes, toBase64, toHex, withoutBytes } from "./encoding.js";
import { type Problem, ProofmillError } from "./errors.js";
import { follow } from "./events.js";
import { EndedJobs, type FeedOptions } from "./feed.js";
import { type FileSource, open } from "./files.js";
import { Groth16 } from "./groth16.js";
import {
  type Call,
  type CallOptions,
  type ClientOptions,
  segment,
  Transport,
} from "./transport.js";
import type {
  Circuit,
  Claim,
  DailyUsage,
  Job,
  JobFilter,
  JobRequest,
  Proved,
  Selection,
  SnarkjsResult,
  Usage,
  Verdict,
  WatchedJob,
} from "./types.js";

/** Proxies end a silent request, most of them after 30 or 60 seconds. */
const WAIT_SECONDS = 25;

/** A client of the service at `url`, such as `http://127.0.0.1:50051`. */
export class Client {
  readonly groth16: Groth16 = new Groth16(this);
  readonly #transport: Transport;

  constructor(url: string | URL, options: ClientOptions = {}) {
    this.#transport = new Transport(url, options);
  }

  /** Submits a job, waits for it, and returns its proof. `onSubmitted` learns the job's id early. */
  async prove(
    request: JobRequest,
    options: CallOptions & { onSubmitted?: (job: Job) => void } = {},
  ): Promise<Proved> {
    const submitted = await this.submit(request, options);
    options.onSubmitted?.(submitted);
    try {
      const job = await this.wait(submitted.id, options);
      if (job.state !== "succeeded") throw failureOf(job);
      return { job, proof: await this.download(job.id, options) };
    } catch (error) {
      if (error instanceof ProofmillError) error.jobId = submitted.id;
      throw error;
    }
  }

  /** Submits a job, and returns once it is durably stored. Retries make no second job. */
  async submit(request: JobRequest, options?: CallOptions): Promise<Job> {
    return this.#post("jobs", withKey(request), options);
  }

  /** Submits all of these jobs, or none. By default, a batch has up to 10,000. */
  async submitBatch(requests: readonly JobRequest[], options?: CallOptions): Promise<Job[]> {
    const body = { jobs: requests.map(withKey) };
    return (await this.#post<{ jobs: Job[] }>("batch/submit", body, options)).jobs;
  }

  /** Returns a job. With `explain`, a queued job also says why it is waiting; do not poll with that. */
  async get(
    id: string,
    { explain, signal }: CallOptions & { explain?: boolean } = {},
  ): Promise<Job> {
    return this.#transport.json({ path: `jobs/${segment(id)}`, query: { explain }, signal });
  }

  /** Waits until a job has ended, in whatever state. */
  async wait(id: string, { signal }: CallOptions = {}): Promise<Job> {
    const [path, query] = [`jobs/${segment(id)}`, { wait: WAIT_SECONDS }];
    for (;;) {
      const call = { path, query, signal, timeoutSeconds: 2 * WAIT_SECONDS };
      const job = await this.#transport.json<Job>(call);
      if (hasEnded(job)) return job;
    }
  }

  /** Yields a job as it is now, and after each change of state or progress until its end. */
  async *watch(id: string, { signal }: CallOptions = {}): AsyncGenerator<WatchedJob, void> {
    const call = { path: `jobs/${segment(id)}/events`, signal };
    let last: string | undefined;
    for await (const { data } of follow(this.#transport, () => call)) {
      if (data === undefined || data === last) continue;
      last = data;
      const job = JSON.parse(data) as WatchedJob;
      yield job;
      if (hasEnded(job)) return;
    }
  }

  /** Opens the feed of the tenant's ended jobs. After a break, the feed resumes by itself. */
  endedJobs(options: FeedOptions = {}): Promise<EndedJobs> {
    return EndedJobs.open(this.#transport, options);
  }

  /** Yields the jobs that a filter selects, or else all of the tenant's jobs, the newest first. */
  async *listJobs({
    signal,
    labels,
    ...others
  }: CallOptions & JobFilter = {}): AsyncGenerator<Job, void> {
    // The route takes one label, so the rest are checked here.
    const wanted = labelConditions(labels);
    const call = { path: "jobs", query: { ...others, label: wanted[0]?.join("=") }, signal };
    for await (const job of this.#pages<"jobs", Job>("jobs", call)) {
      if (wanted.every(([key, value]) => job.labels[key] === value)) yield job;
    }
  }

  /** Returns the selected jobs, the newest first. Unknown ids are skipped. */
  async getMany(jobs: Selection, { signal }: CallOptions = {}): Promise<Job[]> {
    if (isEmpty(jobs)) return [];
    const retries = this.#transport.retries(signal);
    for (;;) {
      const text = await this.#transport.text({
        method: "POST",
        path: "batch/get",
        body: checked(jobs),
        signal,
      });
      const lines = text.split("\n").slice(0, -1);
      const found = lines.map((line) => JSON.parse(line) as Job & { problem?: Problem });
      const problem = found.at(-1)?.problem;
      if (!problem) return found;
      await retries.waitOrThrow(new ProofmillError(problem));
    }
  }

  /** Cancels a job that has not ended, and erases its witness. */
  async cancel(id: string, options?: CallOptions): Promise<Job> {
    return this.#post(`jobs/${segment(id)}/cancel`, undefined, options);
  }

  /** Cancels the selected jobs that have not ended, and returns how many it cancelled. */
  async cancelMany(jobs: Selection, options?: CallOptions): Promise<number> {
    if (isEmpty(jobs)) return 0;
    return (await this.#post<{ cancelled: number }>("batch/cancel", checked(jobs), options))
      .cancelled;
  }

  /** Deletes a job that has ended, with its proof. */
  async delete(id: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.text({ method: "DELETE", path: `jobs/${segment(id)}`, signal });
  }

  /** Deletes the selected jobs that have ended, and returns how many it deleted. */
  async deleteMany(jobs: Selection, options?: CallOptions): Promise<number> {
    if (isEmpty(jobs)) return 0;
    return (await this.#post<{ deleted: number }>("batch/delete", checked(jobs), options)).deleted;
  }

  /** Downloads the proof file of a job that has succeeded. */
  async download(id: string, { signal }: CallOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    return this.#transport.bytes({ path: `jobs/${segment(id)}/proof`, signal });
  }

  /** Returns a Groth16 job's proof as snarkjs gives it. */
  async exportSnarkjs(id: string, { signal }: CallOptions = {}): Promise<SnarkjsResult> {
    const query = { format: "snarkjs" };
    return this.#transport.json({ path: `jobs/${segment(id)}/proof`, query, signal });
  }

  /** Returns a Groth16 job's proof as `snarkjs zkey export soliditycalldata` prints it. */
  async exportCalldata(id: string, { signal }: CallOptions = {}): Promise<string> {
    const query = { format: "calldata" };
    return this.#transport.text({ path: `jobs/${segment(id)}/proof`, query, signal });
  }

  /** Has the service check one proof. A false proof is an answer, not an error. */
  async verify(claim: Claim, options?: CallOptions): Promise<Verdict> {
    return this.#post("verify", claimBody(claim), options);
  }

  /** Has the service check many proofs, and returns the answers in order. */
  async verifyBatch(claims: readonly Claim[], options?: CallOptions): Promise<Verdict[]> {
    const body = { requests: claims.map(claimBody) };
    return (await this.#post<{ results: Verdict[] }>("batch/verify", body, options)).results;
  }

  /** Uploads a circuit's file. For circom, give a list of the `.zkey` and then the `.wasm`. */
  async uploadCircuit(
    name: string,
    files: FileSource | FileSource[],
    { replace, signal }: CallOptions & { replace?: boolean } = {},
  ): Promise<Circuit> {
    const body = new Blob(await Promise.all([files].flat().map((file) => open(file, signal))));
    const path = `circuits/${segment(name)}`;
    return this.#transport.json({ method: "PUT", path, query: { replace }, body, signal });
  }

  /** Finds a registered circuit by its name, id or verifier hash. */
  async getCircuit(circuit: string, { signal }: CallOptions = {}): Promise<Circuit> {
    return this.#transport.json({ path: `circuits/${segment(circuit)}`, signal });
  }

  listCircuits({ signal }: CallOptions = {}): AsyncGenerator<Circuit, void> {
    return this.#pages("circuits", { path: "circuits", signal });
  }

  /** Downloads what a verifier needs: a `.zk` or Bristol file, or a verifying key. */
  async downloadCircuit(
    circuit: string,
    { signal }: CallOptions = {},
  ): Promise<Uint8Array<ArrayBuffer>> {
    return this.#transport.bytes({ path: `circuits/${segment(circuit)}/file`, signal });
  }

  /** Removes a name. Given an id, removes the circuit and all its names. */
  async deleteCircuit(circuit: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#transport.text({ method: "DELETE", path: `circuits/${segment(circuit)}`, signal });
  }

  /** Returns the tenant's usage and limits. */
  usage({ signal }: CallOptions = {}): Promise<Usage> {
    return this.#transport.json({ path: "usage", signal });
  }

  /**
   * Yields what the tenant has used, for each day and circuit, the oldest day first. A day is in UTC,
   * and is written as `2030-01-31`. Both `since` and `until` are included.
   */
  dailyUsage({
    since,
    until,
    signal,
  }: CallOptions & { since?: string; until?: string } = {}): AsyncGenerator<DailyUsage, void> {
    return this.#pages("usage", { path: "usage/daily", query: { since, until }, signal });
  }

  #post<Reply>(path: string, body: object | undefined, options?: CallOptions): Promise<Reply> {
    return this.#transport.json({ method: "POST", path, body, signal: options?.signal });
  }

  async *#pages<List extends string, Item>(list: List, call: Call): AsyncGenerator<Item, void> {
    type Page = Record<List, Item[]> & { next_page_token: string | null };
    let page_token: string | undefined;
    do {
      const page: Page = await this.#transport.json({
        ...call,
        query: { ...call.query, page_token },
      });
      yield* page[list];
      page_token = page.next_page_token ?? undefined;
    } while (page_token);
  }
}

/** A request with an idempotency key is safe to send twice. */
function withKey(request: JobRequest): object {
  const drawn = toHex(crypto.getRandomValues(new Uint8Array(16)));
  return { ...withoutBytes(request), idempotency_key: request.idempotency_key || drawn };
}

function claimBody(claim: Claim): object {
  // A job can serve as the statement. Its compute times are fractions, which `toJson` refuses.
  const body = { ...claim, cpu_seconds: undefined, gpu_seconds: undefined };
  if (!("proof" in claim) || !isBytes(claim.proof)) return body;
  return { ...body, proof: toBase64(bytesOf(claim.proof, "proof")) };
}

function isEmpty(jobs: Selection): boolean {
  return "ids" in jobs && jobs.ids.length === 0;
}

function checked(jobs: Selection): Selection {
  if ("filter" in jobs) labelConditions(jobs.filter?.labels);
  return jobs;
}

/** JSON drops a label whose value is undefined, and a filter with fewer labels selects more jobs. */
function labelConditions(labels: JobFilter["labels"]): [string, string][] {
  if (labels === undefined) return [];
  const conditions = Object.entries(labels ?? {});
  if (conditions.length === 0 || conditions.some(([, value]) => typeof value !== "string")) {
    throw new TypeError('a filter\'s "labels" must be an object with one or more strings');
  }
  return conditions;
}

function hasEnded(job: Job): boolean {
  return job.state !== "queued" && job.state !== "running";
}

function failureOf({ id, state, error, error_code }: Job): ProofmillError {
  return new ProofmillError(
    state === "cancelled"
      ? { code: "JOB_CANCELLED", detail: `job ${id} was cancelled` }
      : { code: error_code ?? "INTERNAL", detail: `job ${id} failed: ${error}` },
  );
}
