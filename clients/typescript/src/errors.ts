/** The body of an error's response. */
export interface Problem {
  code: string;
  detail: string;
  status?: number;
  field?: string;
  retry_after?: number;
}

/** Why a call failed. An aborted call throws its signal's reason instead. */
export class ProofmillError extends Error {
  override readonly name = "ProofmillError";
  /** A stable code, such as `FALSE_WITNESS`. It is `UNREACHABLE` if the service gave no answer. */
  readonly code: string;
  /** The HTTP status, if there was a response. */
  readonly status: number | undefined;
  /** The field of the request that is at fault, if one is. */
  readonly field: string | undefined;
  /** The seconds to wait before trying again. This is set only if trying again can help. */
  readonly retryAfter: number | undefined;
  /** The job that the call was waiting for, if any. The error does not cancel that job. */
  jobId: string | undefined;

  constructor(problem: Problem, options?: ErrorOptions) {
    super(problem.detail, options);
    this.code = problem.code;
    this.status = problem.status;
    this.field = problem.field;
    this.retryAfter = problem.retry_after;
  }
}
