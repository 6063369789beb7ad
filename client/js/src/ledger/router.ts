import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { bearer, credentialUrl } from "../credential.ts";
import { parseObject, type JsonObject } from "../json.ts";
import type { LedgerConfig } from "./config.ts";
import { LedgerError, readError } from "./error.ts";

const defaultAddress = "http://127.0.0.1:7420";
// A node that is up answers within three seconds, if only to say that it has no leader.
const tryMs = 4000;
const tryMsPerMiB = 1000;
const searchMs = 120_000;
const firstPauseMs = 10;
const longPauseMs = 250;
const seekEveryMs = 1000;

interface Answer {
  status: number;
  leader: boolean;
  body: JsonObject;
}

function timeoutFor(method: string, body: string, tries: number): number {
  // GetProvenance is quick unless the subject has a great many ancestors, so first suspect the node.
  if (method === "GetProvenance" && tries > 1) return searchMs;
  return tryMs + (body.length >> 20) * tryMsPerMiB;
}

/** Sends each request to a live node, and to the leader once that is found. */
export class Router {
  readonly #nodes: string[];
  readonly #authorization: string;
  readonly #http = new http.Agent({ keepAlive: true });
  readonly #https: https.Agent;
  #current = 0;
  #soughtAt = -Infinity;

  constructor({ addresses = [], token, ca }: LedgerConfig) {
    const given = addresses.map((address) => address.trim()).filter(Boolean);
    this.#nodes = (given.length ? given : [defaultAddress]).map((address) => credentialUrl(address).href.replace(/\/+$/, ""));
    this.#authorization = bearer(token);
    this.#https = new https.Agent({ keepAlive: true, ca });
  }

  /**
   * Tries the nodes in turn until one answers, or `performance.now()` passes the deadline. The
   * request must be safe to repeat: a read, or writes that carry attempt ids.
   */
  async call(method: string, body: string, deadline: number): Promise<JsonObject> {
    let pauseMs = firstPauseMs;
    for (let tries = 1; ; tries++) {
      const index = this.#current;
      try {
        return await this.#ask(index, method, body, timeoutFor(method, body, tries));
      } catch (error) {
        if (!(error instanceof LedgerError && error.unavailable)) throw error;
        if (this.#current === index) this.#current = (index + 1) % this.#nodes.length;
        if (performance.now() + pauseMs > deadline) throw error;
      }
      if (tries % this.#nodes.length === 0) {
        await sleep((pauseMs * (1 + Math.random())) / 2);
        pauseMs = Math.min(2 * pauseMs, longPauseMs);
      }
    }
  }

  close(): void {
    this.#http.destroy();
    this.#https.destroy();
  }

  async #ask(index: number, method: string, body: string, timeoutMs: number): Promise<JsonObject> {
    const answer = await this.#exchange(index, `/ledger.v1.LedgerService/${method}`, timeoutMs, body);
    if (answer.status !== 200) {
      // An answer with no code is from a proxy in front of the node.
      const code = [502, 503, 504].includes(answer.status) ? "unavailable" : "unknown";
      throw readError(answer.body, { code, message: `HTTP ${answer.status}` });
    }
    // A ledger writes out even empty members, so that nothing is left to be read as clean.
    if (Object.keys(answer.body).length === 0) throw new LedgerError("unknown", "the answer is not a ledger's; check the address");
    if (!answer.leader) this.#seekLeader();
    return answer.body;
  }

  async #exchange(index: number, path: string, timeoutMs: number, body?: string): Promise<Answer> {
    const node = this.#nodes[index] ?? defaultAddress;
    const secure = node.startsWith("https:");
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        const options = {
          method: body === undefined ? "GET" : "POST",
          headers: { authorization: this.#authorization, "content-type": "application/json" },
          agent: secure ? this.#https : this.#http,
          signal: AbortSignal.timeout(timeoutMs),
        };
        (secure ? https : http).request(node + path, options, resolve).on("error", reject).end(body);
      });
      return { status: response.statusCode ?? 0, leader: "ledger-leader" in response.headers, body: parseObject(await text(response)) };
    } catch (cause) {
      throw new LedgerError("unavailable", `cannot reach the ledger at ${node}: ${String(cause)}`, { cause });
    }
  }

  /** Looks in the background, so that no call waits on a node that is down. */
  #seekLeader(): void {
    if (this.#nodes.length === 1 || performance.now() - this.#soughtAt < seekEveryMs) return;
    this.#soughtAt = performance.now();
    for (const index of this.#nodes.keys()) {
      this.#exchange(index, "/readyz", seekEveryMs).then(
        ({ leader }) => leader && (this.#current = index),
        () => undefined, // the leader is only a shortcut: any node answers any call
      );
    }
  }
}
