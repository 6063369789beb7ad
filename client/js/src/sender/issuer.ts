/** Asks for an envelope for one exact message. */
export interface EnvelopeRequest {
  profile: string;
  contextProtocol: string;
  recipient: string;
  purpose: string;
  messageId: string;
  /** `sha256:` and 64 hex digits. */
  payloadDigest: string;
  /** The issuer's choice when it is absent. */
  lifetimeSeconds?: number;
}

/** A source of envelopes. It never sees a message. */
export interface Issuer {
  /** How a card names this issuer, if one can. */
  readonly acquisitionUrl?: string;
  /** Returns the value that goes into the message's metadata. */
  issue(request: EnvelopeRequest, signal?: AbortSignal): Promise<unknown>;
}
