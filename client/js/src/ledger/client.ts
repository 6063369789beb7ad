import { isUtf8 } from "node:buffer";

import { asText, type JsonObject } from "../json.ts";
import { Refusal } from "../refusal.ts";
import type * as api from "./api.ts";
import { Batcher } from "./batcher.ts";
import { configFromEnv } from "./config.ts";
import { LedgerError } from "./error.ts";
import { Router } from "./router.ts";

const messageBytes = 8 << 20;

/**
 * A connection to a cluster. Share one: calls that are made at the same time travel in one request.
 * It tries again across elections with an attempt id of its own, so a lost reply is never taken for
 * a replay.
 *
 * A refusal is thrown. Act on a message only once `authorize` or `consume` has resolved.
 */
export class Ledger {
  readonly #router: Router;
  readonly #timeoutMs: number;
  readonly #batchers = new Map<string, Batcher>();

  constructor(config = configFromEnv()) {
    this.#router = new Router(config);
    this.#timeoutMs = config.timeoutMs ?? 10_000;
  }

  /**
   * Has the ledger verify a message's envelope and spend it.
   * @throws {Refusal} unless this call is the one that may act on the message.
   * @throws {LedgerError} if there was no verdict.
   */
  async authorize({ message, ...request }: api.AuthorizeRequest): Promise<api.Authorization> {
    const answer = await this.#write("Authorize", { ...request, messageJson: wireText(message) });
    return demand(answer, "authorized") as unknown as api.Authorization;
  }

  /**
   * Spends a key, for a receiver that verifies envelopes itself.
   * @throws {Refusal} unless this call is the one that may act on the key.
   * @throws {LedgerError} if there was no verdict.
   */
  async consume(request: api.ConsumeRequest): Promise<void> {
    demand(await this.#write("Consume", request), "consumed");
  }

  /** States what a subject was derived from, and returns its effective labels. */
  async record(request: api.RecordRequest): Promise<api.Recorded> {
    return (await this.#write("Record", request)) as unknown as api.Recorded;
  }

  /** Adds labels to a subject and to all that was derived from it. It cannot be undone. */
  async flag(request: api.FlagRequest): Promise<{ position: string }> {
    return { position: asText((await this.#write("Flag", request)).position) };
  }

  /** Returns a subject's labels and all its records, however many pages they take. */
  async provenance(request: api.ProvenanceRequest): Promise<api.Provenance> {
    type Page = api.Provenance & { nextPageToken: string };
    const page = async (pageToken: string) => (await this.#read("GetProvenance", { ...request, pageToken })) as unknown as Page;
    const { nextPageToken, ...all } = await page("");
    for (let token = nextPageToken; token; ) {
      const next = await page(token);
      for (const record of next.records) all.records.push(record);
      for (const dropped of next.droppedLabels) all.droppedLabels.push(dropped);
      // Only the page on which the search for dropped labels was cut says so.
      if (next.incomplete) [all.incomplete, all.detail] = [true, next.detail];
      token = next.nextPageToken;
    }
    return all;
  }

  /** Returns what a receiver's Agent Card needs. */
  async policy(recipient: string): Promise<api.Policy> {
    return (await this.#read("GetPolicy", { recipient })) as unknown as api.Policy;
  }

  /** Closes the connections. Idle ones do not keep a process alive, so this is optional. */
  close(): void {
    this.#router.close();
  }

  #write(method: string, request: object): Promise<JsonObject> {
    const batcher = this.#batchers.getOrInsertComputed(method, () => new Batcher(this.#router, method, this.#timeoutMs));
    return batcher.call(request);
  }

  #read(method: string, request: object): Promise<JsonObject> {
    return this.#router.call(method, JSON.stringify(request), performance.now() + this.#timeoutMs);
  }
}

function demand(answer: JsonObject, outcome: string): JsonObject {
  if (answer.outcome !== outcome) throw new Refusal(answer);
  return answer;
}

/** Never mends a message: the ledger must judge the same text that the receiver acts on. */
function wireText(message: string | Uint8Array): string {
  if (Buffer.byteLength(message) > messageBytes) {
    throw new LedgerError("resource_exhausted", `the message is over the limit of ${messageBytes} bytes`);
  }
  if (typeof message === "string" ? !message.isWellFormed() : !isUtf8(message)) {
    throw new Refusal({ outcome: "envelope_rejected", reason: "malformed", detail: "the message is not valid UTF-8" });
  }
  return typeof message === "string" ? message : Buffer.from(message).toString();
}
