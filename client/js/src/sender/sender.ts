import { setTimeout as sleep } from "node:timers/promises";

import { asObject, asText, parseObject } from "../json.ts";
import { isError, peek, readRefusal } from "./answer.ts";
import { agree, type Terms, type Willingness } from "./card.ts";
import { payloadDigest } from "./digest.ts";
import { SendError } from "./error.ts";

const defaultAttempts = 4;
const firstPauseMs = 100;
/** It also caps a receiver's Retry-After. */
const longestPauseMs = 10_000;
/** A proxy says 502 or 504 for a reply that it lost. */
const outages = [502, 503, 504];
const sendMethods = ["SendMessage", "SendStreamingMessage", "message/send", "message/stream"];

export interface SenderOptions extends Willingness {
  /** How often a message is sent before the call fails as `unavailable`. The default is 4. */
  attempts?: number;
  /** Carries the requests to agents. */
  fetchImpl?: typeof fetch;
}

/** A transport factory of @a2a-js/sdk, 1.x or 0.3. */
export interface TransportFactory<Card, Transport> {
  readonly protocolName: string;
  create(url: string, card: Card): Promise<Transport>;
}

/**
 * Attaches an authorization envelope to every message. It signs below the SDK's encoder, so the
 * digest is that of the JSON which is really sent. One sender may serve clients of many agents.
 */
export class Sender {
  readonly #options: SenderOptions;

  constructor(options: SenderOptions) {
    this.#options = options;
  }

  /**
   * Wraps one of the SDK's HTTP transports, for `ClientFactory`:
   *
   *     sender.transport((fetchImpl) => new JsonRpcTransportFactory({ fetchImpl }))
   */
  transport<Card, Transport>(make: (fetchImpl: typeof fetch) => TransportFactory<Card, Transport>): TransportFactory<Card, Transport> {
    return {
      protocolName: make(fetch).protocolName,
      create: async (url, card) => make(this.#fetchFor(agree(this.#options, card, url))).create(url, card),
    };
  }

  #fetchFor(terms: Terms): typeof fetch {
    return async (input, init = {}) => {
      const url = input instanceof Request ? input.url : input.toString();
      const headers = new Headers(init.headers);
      const header = /^[1-9]/.test(headers.get("A2A-Version") ?? "") ? "A2A-Extensions" : "X-A2A-Extensions";
      // Every call activates the extension: a card that requires it also demands that of GetTask.
      if (!lists(headers.get(header), terms.uri)) headers.append(header, terms.uri);
      const signed = await this.#sign(terms, url, init);
      if (signed === undefined) return this.#exchange(url, { ...init, headers });

      const { response, answer } = await this.#deliver(url, { ...init, headers, body: signed });
      const refusal = readRefusal(answer);
      if (!refusal && (isError(response, answer) || lists(response.headers.get(header), terms.uri))) return response;
      discard(response);
      throw refusal ?? new SendError("no_echo", `the agent did not confirm the extension: its ${header} header does not list ${terms.uri}`);
    };
  }

  /** Returns the body with an envelope, or nothing for a call that carries no message. */
  async #sign({ metadataKey, request }: Terms, url: string, { body, signal }: RequestInit): Promise<string | undefined> {
    // The SDK wrote the body with JSON.stringify, so parsing it loses nothing.
    const call = parseObject(asText(body));
    const jsonRpc = "jsonrpc" in call;
    if (jsonRpc ? !sendMethods.includes(asText(call.method)) : !/\/message:(send|stream)$/.test(url)) return undefined;
    const message = asObject((jsonRpc ? asObject(call.params) : call).message);
    const messageId = asText(message.messageId);
    if (!messageId) throw new TypeError("the message has no messageId");
    const asked = { ...request, messageId, payloadDigest: payloadDigest(message, metadataKey) };
    const envelope = await this.#options.issuer.issue(asked, signal ?? undefined).catch((cause: unknown) => {
      signal?.throwIfAborted();
      throw new SendError("no_envelope", `getting an envelope: ${String(cause)}`, { cause });
    });
    message.metadata = { ...asObject(message.metadata), [metadataKey]: envelope };
    return JSON.stringify(call);
  }

  /** Sends the same bytes until something other than an outage comes back. */
  async #deliver(url: string, init: RequestInit) {
    const { attempts = defaultAttempts } = this.#options;
    for (let made = 1, pauseMs = firstPauseMs; ; made++, pauseMs *= 2) {
      let retryAfterMs = 0;
      try {
        const response = await this.#exchange(url, init);
        const answer = await peek(response);
        if (!outages.includes(response.status)) return { response, answer };
        retryAfterMs = 1000 * Number(response.headers.get("Retry-After")) || 0;
        discard(response);
        throw new Error(`HTTP ${response.status} ${JSON.stringify(asText(asObject(answer.error ?? answer).message))}`);
      } catch (cause) {
        if (cause instanceof SendError || init.signal?.aborted) throw cause;
        if (made >= attempts) throw new SendError("unavailable", `the agent is unavailable: ${String(cause)}`, { cause });
      }
      const waitMs = Math.max(retryAfterMs, pauseMs) + (Math.random() * pauseMs) / 2;
      await sleep(Math.min(waitMs, longestPauseMs), undefined, { signal: init.signal ?? undefined });
    }
  }

  async #exchange(url: string, init: RequestInit): Promise<Response> {
    const { fetchImpl = fetch } = this.#options;
    const response = await fetchImpl(url, { ...init, redirect: "manual" });
    if (response.status < 300 || response.status > 399) return response;
    discard(response);
    const location = JSON.stringify(response.headers.get("Location"));
    throw new SendError("redirected", `the agent answered with a redirect to ${location}, which a sender does not follow`);
  }
}

function lists(header: string | null, uri: string): boolean {
  return (header ?? "").split(",").some((member) => member.trim() === uri);
}

function discard(response: Response): void {
  response.body?.cancel().catch(() => undefined);
}
