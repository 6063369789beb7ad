import { Refusal } from "../refusal.ts";
import type { Ledger } from "./client.ts";

/** What the Agent Guild Node receiver takes as `replayStore`. */
export interface ReplayStore {
  consume(entry: { key: string; expiresAt: string }): Promise<boolean>;
}

/**
 * Keeps an Agent Guild receiver's keys in the ledger, under a recipient with the `external` profile.
 * `consume` resolves to true only the first time, across every process. With no verdict it rejects,
 * so that an outage is not reported as a replay.
 *
 * @param onRefusal Is told the reason that a plain `false` loses, such as `lifetime_too_long`.
 */
export function replayStore(ledger: Ledger, recipient: string, onRefusal?: (refusal: Refusal) => void): ReplayStore {
  return {
    async consume({ key, expiresAt }) {
      try {
        await ledger.consume({ recipient, key, expiresAt });
        return true;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        onRefusal?.(error);
        return false;
      }
    },
  };
}
