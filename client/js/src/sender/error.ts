/**
 * - `not_offered`: the card does not list the extension. Nothing was sent.
 * - `untrusted_card`: the card asks for what the sender will not sign. Nothing was sent.
 * - `no_envelope`: the issuer gave none. Nothing was sent to the agent.
 * - `redirected`: the agent pointed elsewhere. Nothing was sent there.
 * - `no_echo`: the agent answered without confirming the extension. It may have acted on the
 *   message, without checking the envelope.
 * - `unavailable`: no attempt brought a verdict. The envelope may have been spent, so send the same
 *   message again, never one with a new id.
 */
export type SendErrorCode = "not_offered" | "untrusted_card" | "no_envelope" | "redirected" | "no_echo" | "unavailable";

/** A message got neither a confirmed answer nor a refusal. */
export class SendError extends Error {
  override readonly name = "SendError";
  readonly code: SendErrorCode;

  constructor(code: SendErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}
