/** Reads the service's server-sent events. `EventSource` cannot send an API key, and Node 20 lacks it. */

import { type Problem, ProofmillError } from "./errors.js";
import type { Call, Transport } from "./transport.js";

export interface ServerEvent {
  id?: string;
  event?: string;
  data?: string;
}

/** Yields events until the caller stops. After a break, this makes the call that `next` then gives. */
export async function* follow(
  transport: Transport,
  next: () => Call,
): AsyncGenerator<ServerEvent, never> {
  const retries = transport.retries(next().signal);
  for (;;) {
    try {
      let [event, isFirst]: [ServerEvent, boolean] = [{}, true];
      for await (const line of transport.lines(next())) {
        const field = /^(id|event|data): /.exec(line)?.[1] as keyof ServerEvent | undefined;
        if (field) event[field] = line.slice(field.length + 2);
        if (line !== "") continue;
        if (event.event === "problem") {
          throw new ProofmillError(JSON.parse(event.data ?? "") as Problem);
        }
        // Every stream starts with an event, even one that then always breaks.
        if (!isFirst) retries.noteProgress();
        isFirst = false;
        yield event;
        event = {};
      }
      throw new ProofmillError({ code: "UNREACHABLE", detail: "the stream ended", retry_after: 0 });
    } catch (error) {
      await retries.waitOrThrow(error);
    }
  }
}
