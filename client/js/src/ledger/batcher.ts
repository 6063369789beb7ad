import { randomBytes } from "node:crypto";

import { asArray, asObject, type JsonObject } from "../json.ts";
import { LedgerError, readError } from "./error.ts";
import type { Router } from "./router.ts";

const maxInFlight = 2;
const batchCalls = 1024;
/** A batch of up to this many calls is not worth splitting. */
const wholeCalls = 256;
const listItems = 1024;
const batchChars = 1 << 20;
const waitingChars = 256 << 20;

interface Call {
  /** The request with its attempt id. Every try sends this same text. */
  json: string;
  deadline: number;
  resolve(response: JsonObject): void;
  reject(error: unknown): void;
}

/** Folds concurrent calls of one method into batches. A lone call waits for no timer. */
export class Batcher {
  readonly #router: Router;
  readonly #method: string;
  readonly #timeoutMs: number;
  #waiting: Call[] = [];
  #waitingChars = 0;
  #inFlight = 0;
  #callsInFlight = 0;

  constructor(router: Router, method: string, timeoutMs: number) {
    this.#router = router;
    this.#method = method;
    this.#timeoutMs = timeoutMs;
  }

  call(request: object): Promise<JsonObject> {
    return new Promise((resolve, reject) => {
      // The ledger measures lists before it decodes a request, so it would refuse the other calls too.
      if (Object.values(request).some((value) => Array.isArray(value) && value.length > listItems)) {
        throw new LedgerError("resource_exhausted", `a list is over the limit of ${listItems} items`);
      }
      // The attempt id is always ours: whoever could choose it could win twice.
      const json = JSON.stringify({ ...request, attemptId: randomBytes(16).toString("base64") });
      if (this.#waitingChars + json.length > waitingChars) {
        throw new LedgerError("unavailable", "too many calls are waiting for the ledger");
      }
      this.#waiting.push({ json, deadline: performance.now() + this.#timeoutMs, resolve, reject });
      this.#waitingChars += json.length;
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#inFlight === maxInFlight || this.#waiting.length === 0) return;
    this.#inFlight++;
    // The calls of this turn of the event loop join in.
    setImmediate(() => {
      const calls = this.#take();
      this.#callsInFlight += calls.length;
      void this.#send(calls).finally(() => {
        this.#callsInFlight -= calls.length;
        this.#inFlight--;
        this.#schedule();
      });
    });
  }

  #take(): Call[] {
    // With the calls shared evenly, the ledger works on one batch while this thread handles the other.
    const share = Math.ceil((this.#waiting.length + this.#callsInFlight) / maxInFlight);
    const most = Math.min(Math.max(share, wholeCalls), batchCalls);
    let count = 0;
    let chars = 0;
    for (const { json } of this.#waiting) {
      if (count === most || (count > 0 && chars + json.length > batchChars)) break;
      count++;
      chars += json.length;
    }
    this.#waitingChars -= chars;
    const now = performance.now();
    return this.#waiting.splice(0, count).filter((call) => {
      if (now <= call.deadline) return true;
      call.reject(new LedgerError("unavailable", `the ledger has not answered earlier calls for ${this.#timeoutMs} ms`));
      return false;
    });
  }

  async #send(calls: Call[]): Promise<void> {
    const last = calls.at(-1);
    if (!last) return;
    try {
      const body = `{"calls":[${calls.map((call) => call.json).join(",")}]}`;
      settle(calls, asArray((await this.#router.call(`${this.#method}Batch`, body, last.deadline)).results));
    } catch (error) {
      if (calls.length > 1 && error instanceof LedgerError && error.code === "invalid_argument") {
        // One call that cannot be decoded, such as for a bad time, fails the whole request. Halving
        // finds it, and the rest get their verdicts.
        const half = calls.length >> 1;
        await Promise.all([this.#send(calls.slice(0, half)), this.#send(calls.slice(half))]);
      } else {
        for (const call of calls) call.reject(error);
      }
    }
  }
}

function settle(calls: Call[], results: unknown[]): void {
  if (results.length !== calls.length) {
    throw new LedgerError("internal", `the ledger gave ${results.length} results for ${calls.length} calls`);
  }
  for (const [i, call] of calls.entries()) {
    const { response, error } = asObject(results[i]);
    if (response) call.resolve(asObject(response));
    else call.reject(readError(error, { code: "unknown", message: "the result is empty" }));
  }
}
