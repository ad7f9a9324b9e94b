/** The client of the proofmill proving service. The service sees each witness that it is given. */

export { Client } from "./client.js";
export { ProofmillError } from "./errors.js";
export type { EndedJob, EndedJobs, FeedOptions } from "./feed.js";
export type { FileSource } from "./files.js";
export type { Groth16 } from "./groth16.js";
export type { CallOptions, ClientOptions } from "./transport.js";
export type * from "./types.js";
