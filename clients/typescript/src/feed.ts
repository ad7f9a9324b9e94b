/** The feed of a tenant's ended jobs. */

import { fromBase64 } from "./encoding.js";
import { follow, type ServerEvent } from "./events.js";
import type { CallOptions, Transport } from "./transport.js";
import type { Job } from "./types.js";

export interface FeedOptions extends CallOptions {
  /** Starts after the job that had this cursor. */
  cursor?: string;
  /** Without a cursor, starts with the jobs that end from now on, and not with the oldest. */
  fromNow?: boolean;
  /** Adds each proof of up to 1 MiB to its job. */
  withProofs?: boolean;
}

export interface EndedJob {
  job: Job;
  /** If this is missing although the job has succeeded, call `download`. */
  proof?: Uint8Array<ArrayBuffer>;
  /** Resumes the feed after this job. */
  cursor: string;
}

/** The jobs, in the order in which they end. Leaving a `for await` loop closes the feed. */
export class EndedJobs implements AsyncIterable<EndedJob> {
  /** Resumes the feed after the last job that was returned, or at its start before that. */
  cursor: string;
  readonly #events: AsyncGenerator<ServerEvent, unknown>;
  readonly #closing = new AbortController();

  private constructor(transport: Transport, options: FeedOptions) {
    const signals = [this.#closing.signal, options.signal].filter((each) => each !== undefined);
    this.cursor = options.cursor ?? "";
    this.#events = follow(transport, () => ({
      path: "events",
      query: { cursor: this.cursor, from_now: options.fromNow, with_proofs: options.withProofs },
      signal: AbortSignal.any(signals),
    }));
  }

  /** Waits for the first event, which has no job, and fixes what "from now" means. */
  static async open(transport: Transport, options: FeedOptions): Promise<EndedJobs> {
    const feed = new EndedJobs(transport, options);
    const first = await feed.#events.next();
    feed.cursor = (!first.done && first.value.id) || feed.cursor;
    return feed;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<EndedJob, void> {
    try {
      for await (const { id, data } of this.#events) {
        this.cursor = id ?? this.cursor;
        if (data === undefined) continue;
        const { proof, ...job } = JSON.parse(data) as Job & { proof?: string };
        yield { job, proof: proof ? fromBase64(proof) : undefined, cursor: this.cursor };
      }
    } catch (error) {
      if (!this.#closing.signal.aborted) throw error;
    }
  }

  /** Ends the feed, and with it any loop that is reading the feed. */
  close(): void {
    this.#closing.abort();
  }
}
