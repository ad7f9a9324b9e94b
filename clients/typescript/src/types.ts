/** The requests and replies. Their fields have the same names as in the HTTP API. */

/** A circuit's inputs. Write a number above 2^53 as a `bigint` or as a string. */
export type Input = { readonly [name: string]: InputValue | undefined };
export type InputValue = string | number | bigint | boolean | readonly InputValue[] | Input;

export type Bytes = Uint8Array | ArrayBuffer;

/** The secret. A hash takes `text`, `hex` or `bytes`, and any other circuit takes `input`. */
export type Witness = { text: string } | { hex: string } | { bytes: Bytes } | { input: Input };

/** The parts of a statement besides its circuit. An omitted part means its default. */
export interface StatementOptions {
  /** The proof system, such as `vole`. */
  system?: string;
  params?: Readonly<Record<string, string | number>>;
  /** The public values, in order. A verifier must give them. A prover may, to have them checked. */
  public?: readonly string[];
  /** Bytes that are bound into the proof, such as a nonce, in hex. */
  context?: string;
  /** The context as text, in place of `context`. */
  context_text?: string;
}

export interface JobOptions extends StatementOptions {
  /** The lowest security level to make. */
  security_bits?: number;
  /** The exact number of ZKBoo repetitions. */
  repetitions?: number;
  priority?: "low" | "normal" | "high";
  device?: "auto" | "cpu" | "gpu";
  /** How long to keep the job after it ends, if that is shorter than the service's retention. */
  retention_seconds?: number;
  /** The client draws one if you give none. Give your own to stay safe across your own restarts. */
  idempotency_key?: string;
  /** Your own notes on the job, by which a filter can find it. Labels are not encrypted. */
  labels?: Readonly<Record<string, string>>;
}

/** What to prove. `circuit` is a built-in circuit's name, or a registered one's name or hash. */
export type JobRequest = { circuit: string } & Witness & JobOptions;

/** What a proof claims, and how far it can be trusted. */
export interface Statement {
  /** A built-in circuit's name, or else the kind of the circuit's file, such as `zk`. */
  circuit: string;
  /** The circuit's identity, as 64 hex digits. */
  verifier_hash: string;
  system: string;
  params: Record<string, string>;
  public: string[];
  /** The name of each public value. Only a `.zk` file has names. */
  public_names: string[] | null;
  /** In hex. */
  context: string;
  security_bits: number;
  /** Whether whoever made the circuit's keys could forge proofs. */
  trusted_setup: boolean;
  /** Whether the parameters are too weak to keep the witness secret. */
  benchmark_only: boolean;
  notes: string[];
}

export type JobState = "queued" | "running" | "succeeded" | "failed" | "cancelled";

export interface Job extends Statement {
  id: string;
  state: JobState;
  /** The circuit's registered or built-in name, or its id if it has no name. */
  circuit_name: string;
  labels: Record<string, string>;
  /** The CPU time that proving and checking took, on all threads. */
  cpu_seconds: number;
  /** The job's share of the time that its batch took on a GPU. A Groth16 job is alone in its batch. */
  gpu_seconds: number;
  /** Why the job is still queued, for people to read. Only `get` with `explain` gives this. */
  wait_reason?: string;
  /** Why the job is still queued, as a stable code. Only `get` with `explain` gives this. */
  wait_reason_code?: string;
  /** With the code `IN_QUEUE`, the job's place among its tenant's queued jobs, counted from 1. */
  queue_position?: number;
  priority: "low" | "normal" | "high";
  proof_bytes: number;
  attempts: number;
  device: "cpu" | "gpu";
  /** Why the job failed, for people to read. */
  error: string | null;
  /** Why the job failed, as a stable code. */
  error_code: string | null;
  create_time: string;
  start_time: string | null;
  end_time: string | null;
}

export interface WatchedJob extends Job {
  progress: { done: number; total: number } | null;
}

/** A job that has succeeded, and its proof file. */
export interface Proved {
  job: Job;
  proof: Uint8Array<ArrayBuffer>;
}

/** Selects the jobs that meet every condition. The filter `{}` selects every job. */
export interface JobFilter {
  state?: JobState;
  circuit_name?: string;
  /** Only jobs that have all of these labels. */
  labels?: Readonly<Record<string, string>>;
  /** Only jobs that were accepted at this time or later, such as `2030-01-31T12:00:00Z`. */
  created_since?: string;
  /** Only jobs that were accepted before this time. */
  created_before?: string;
}

/** Some of the tenant's jobs. */
export type Selection = { ids: readonly string[] } | { filter: JobFilter };

/** What snarkjs writes to `proof.json`. */
export interface Groth16Proof {
  pi_a: string[];
  pi_b: string[][];
  pi_c: string[];
  protocol: string;
  curve: string;
}

export interface SnarkjsResult {
  proof: Groth16Proof;
  publicSignals: string[];
}

/** The statement that a proof must show. Never let the prover choose it. */
export interface Expected extends StatementOptions {
  circuit?: string;
  /** If given, the circuit must also have this verifier hash. */
  verifier_hash?: string;
  /** The default is 128 for `zkboo` and `vole`, and 100 for the other systems. */
  min_security_bits?: number;
  /** Lets the proof choose whatever is omitted. Then read the statement in the verdict. */
  any_statement?: boolean;
}

export type Claim = Expected & ({ proof: Bytes | Groth16Proof } | { job_id: string });

/** The answer for one proof. Like any object, a verdict is truthy, so always test `valid`. */
export type Verdict =
  | ({ valid: true; checked: true; reason: null; reason_code: null } & Statement)
  | ({
      valid: false;
      /** False if an item of a batch has no answer, such as for an unknown circuit. */
      checked: boolean;
      reason: string;
      reason_code: string;
    } & { [Field in keyof Statement]?: Statement[Field] | null });

export interface Circuit {
  /** The BLAKE3 hash of the circuit's file. */
  id: string;
  name: string | null;
  verifier_hash: string;
  kind: string;
  size_bytes: number;
  summary: string;
}

export interface Usage {
  tenant: string;
  queued_jobs: number;
  running_jobs: number;
  stored_bytes: number;
  reserved_bytes: number;
  max_queued_jobs: number;
  max_stored_bytes: number;
  max_request_rate: number | null;
}

/** What a tenant used of one circuit on one day. A job counts on the day when it ends. */
export interface DailyUsage {
  /** The day in UTC, such as `2030-01-31`. */
  day: string;
  /** `(other)` stands for the circuits past the day's first 1,000, and for an unknown circuit. */
  circuit_name: string;
  jobs_succeeded: number;
  jobs_failed: number;
  jobs_cancelled: number;
  cpu_seconds: number;
  gpu_seconds: number;
  /** The size of the proofs that were made. */
  proof_bytes: number;
  /** The proofs that the service checked, whether valid or not. */
  verifications: number;
}
