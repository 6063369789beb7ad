import { asText } from "./json.ts";

/** What a ledger or a receiver says in a refusal. */
export type RefusalMembers = Partial<
  Record<"outcome" | "reason" | "detail" | "acquisition" | "position" | "idempotencyKey", unknown>
>;

/** A verdict against a message or a key. Asking again will not help. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  /** `extension_required`, `envelope_required`, `envelope_rejected` or, from `consume`, `refused`. */
  readonly outcome: string;
  /** Such as `replayed` or `expired`. It is empty if the outcome says it all. */
  readonly reason: string;
  readonly detail: string;
  /** Where a receiver would have senders get envelopes. */
  readonly acquisition?: string;
  /** For a replayed envelope, the position of the record that won, in decimal. */
  readonly position?: string;
  /** For a replayed envelope, the key of the action that was authorized. */
  readonly idempotencyKey?: string;

  constructor(members: RefusalMembers) {
    super(`refused as ${JSON.stringify(asText(members.reason) || members.outcome)}: ${JSON.stringify(asText(members.detail))}`);
    this.outcome = asText(members.outcome);
    this.reason = asText(members.reason);
    this.detail = asText(members.detail);
    this.acquisition = asText(members.acquisition) || undefined;
    this.position = asText(members.position) || undefined;
    this.idempotencyKey = asText(members.idempotencyKey) || undefined;
  }
}
