/** Makes requests. Every request is safe to repeat, so it is retried while the service is down or busy. */

import { toJson } from "./encoding.js";
import { type Problem, ProofmillError } from "./errors.js";

export interface ClientOptions {
  apiKey?: string;
  /** How long a call is retried while the service is unreachable or busy. The default is 30. */
  retrySeconds?: number;
  /** How long one request may take. The default is 600. A wait for a job takes many requests. */
  timeoutSeconds?: number;
  /** Gives more headers to send with each request, such as a `traceparent`. */
  headers?: () => Record<string, string>;
  /** Replaces the global `fetch`. */
  fetch?: typeof fetch;
}

export interface CallOptions {
  /** Ends the call, which then throws the signal's reason. Submitted jobs keep running. */
  signal?: AbortSignal;
}

export interface Call extends CallOptions {
  method?: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  /** A `Blob` is sent as it is, and anything else as JSON. */
  body?: object;
  timeoutSeconds?: number;
}

/** The service sends something at least every 15 seconds. */
const MAX_SILENCE_SECONDS = 60;
/** A proxy gives these statuses when the service behind it is away. */
const PROXY_STATUSES = [429, 502, 503, 504];

export class Transport {
  readonly #base: URL;
  readonly #options: ClientOptions;

  constructor(url: string | URL, options: ClientOptions) {
    if (!/^https?:\/\//i.test(String(url))) {
      throw new TypeError("the service's address must start with http:// or https://");
    }
    if (options.apiKey !== undefined && !/^[!-~]+$/.test(options.apiKey.trim())) {
      throw new TypeError("an API key is one word of ASCII");
    }
    this.#base = new URL(String(url).replace(/\/*$/, "/v1/"));
    if (this.#base.username || this.#base.password) {
      throw new TypeError("the service's address takes no password; give apiKey");
    }
    this.#options = options;
  }

  json<Reply>(call: Call): Promise<Reply> {
    return this.#withRetries(call, (response) => response.json());
  }

  async bytes(call: Call): Promise<Uint8Array<ArrayBuffer>> {
    return new Uint8Array(await this.#withRetries(call, (response) => response.arrayBuffer()));
  }

  text(call: Call): Promise<string> {
    return this.#withRetries(call, (response) => response.text());
  }

  retries(signal: AbortSignal | undefined): Retries {
    return new Retries(this.#options.retrySeconds ?? 30, signal);
  }

  /** Makes a request, with no retry, and yields the lines of its reply as they arrive. */
  async *lines(call: Call): AsyncGenerator<string, void> {
    const stop = new AbortController();
    const request = this.#request(call);
    const soon = async <Result>(step: () => Promise<Result>): Promise<Result> => {
      const timer = setTimeout(() => stop.abort(), 1000 * MAX_SILENCE_SECONDS);
      return this.#orUnreachable(call, step).finally(() => clearTimeout(timer));
    };
    try {
      const { body } = await soon(() => this.#send(request, [stop.signal, call.signal]));
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      while (reader) {
        const { done, value } = await soon(() => reader.read());
        if (done) return;
        const [first, ...others] = value.split("\n");
        const lines = [unfinished + first, ...others];
        unfinished = lines.pop() ?? "";
        for (const line of lines) {
          call.signal?.throwIfAborted();
          yield line;
        }
      }
    } finally {
      stop.abort();
    }
  }

  async #withRetries<Reply>(call: Call, read: (response: Response) => Promise<Reply>) {
    const retries = this.retries(call.signal);
    const seconds = call.timeoutSeconds ?? this.#options.timeoutSeconds ?? 600;
    for (;;) {
      const [request, stop] = [this.#request(call), new AbortController()];
      const timer = setTimeout(() => stop.abort(), Math.min(1000 * seconds, 2 ** 31 - 1));
      try {
        return await this.#orUnreachable(call, async () =>
          read(await this.#send(request, [stop.signal, call.signal])),
        );
      } catch (error) {
        await retries.waitOrThrow(error);
      } finally {
        clearTimeout(timer);
      }
    }
  }

  #request({ method, path, query, body }: Call): [URL, RequestInit] {
    const url = new URL(path, this.#base);
    for (const [name, value] of Object.entries(query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = new Headers(this.#options.headers?.());
    const key = this.#options.apiKey?.trim();
    if (key) headers.set("authorization", `Bearer ${key}`);
    const isJson = body !== undefined && !(body instanceof Blob);
    if (isJson) headers.set("content-type", "application/json");
    // Following a redirect could hand the witness to another host.
    return [url, { method, headers, body: isJson ? toJson(body) : body, redirect: "manual" }];
  }

  async #send([url, init]: [URL, RequestInit], signals: (AbortSignal | undefined)[]) {
    const signal = AbortSignal.any(signals.filter((each) => each !== undefined));
    const response = await (this.#options.fetch ?? fetch)(url, { ...init, signal });
    if (response.ok) return response;
    const { status, headers } = response;
    if (headers.get("content-type") === "application/problem+json") {
      throw new ProofmillError((await response.json()) as Problem);
    }
    await response.body?.cancel();
    const isTemporary = PROXY_STATUSES.includes(status);
    throw new ProofmillError({
      code: "UNREACHABLE",
      detail: `something other than proofmill answered at ${url.origin}, with the status ${status}`,
      status,
      retry_after: isTemporary ? Number(headers.get("retry-after")) || 0 : undefined,
    });
  }

  /** `fetch` throws the same error for a broken connection as for a refusal under CORS. */
  async #orUnreachable<Result>(call: Call, step: () => Promise<Result>): Promise<Result> {
    try {
      return await step();
    } catch (cause) {
      call.signal?.throwIfAborted();
      if (cause instanceof ProofmillError) throw cause;
      const hint = "location" in globalThis ? "; does --allow-origin list this page?" : "";
      const detail = `no answer came from ${this.#base.origin}${hint}`;
      throw new ProofmillError({ code: "UNREACHABLE", detail, retry_after: 0 }, { cause });
    }
  }
}

/** Decides how long one operation is retried. */
export class Retries {
  #failingSince: number | undefined;

  constructor(
    readonly seconds: number,
    readonly signal: AbortSignal | undefined,
  ) {}

  noteProgress(): void {
    this.#failingSince = undefined;
  }

  async waitOrThrow(error: unknown): Promise<void> {
    if (!(error instanceof ProofmillError) || error.retryAfter === undefined) throw error;
    const now = performance.now() / 1000;
    this.#failingSince ??= now;
    const waited = now - this.#failingSince;
    const pause = Math.max(error.retryAfter, Math.min(waited, 2), 0.05) * (1 + Math.random() / 2);
    if (waited + pause > this.seconds) throw error;
    await sleep(pause, this.signal);
  }
}

async function sleep(seconds: number, signal: AbortSignal | undefined): Promise<void> {
  signal?.throwIfAborted();
  await new Promise<void>((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, 1000 * seconds);
    signal?.addEventListener("abort", wake);
  });
  signal?.throwIfAborted();
}

/** Makes a caller's text one part of a path. A URL would resolve `..`, and an empty part is another route. */
export function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new TypeError(`"${text}" is not an id or a name`);
  return encodeURIComponent(text);
}
