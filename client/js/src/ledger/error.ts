import { asObject, asText } from "../json.ts";

/** The ledger reached no verdict. Do not act on the message. */
export class LedgerError extends Error {
  override readonly name = "LedgerError";
  /** A Connect code, such as `unavailable` or `permission_denied`. */
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(`${code}: ${message}`, options);
    this.code = code;
  }

  /** Whether a later call might get a verdict. The envelope may have been spent all the same. */
  get unavailable(): boolean {
    return this.code === "unavailable" || this.code === "deadline_exceeded";
  }
}

/** Reads the error of a request, or of one call in a batch. */
export function readError(body: unknown, fallback: { code: string; message: string }): LedgerError {
  const { code, message } = asObject(body);
  return new LedgerError(asText(code) || fallback.code, asText(message) || fallback.message);
}
