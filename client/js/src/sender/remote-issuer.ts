import { bearer, credentialUrl } from "../credential.ts";
import { asText, parseObject, type JsonObject } from "../json.ts";
import type { Issuer } from "./issuer.ts";

const protocol = "a2a-envelope-issuer/v1";
const timeoutMs = 30_000;

export interface RemoteIssuerOptions {
  /** The issuer's acquisition URL. Off loopback it must be https. */
  url: string;
  /** The bearer token. Leave it out if `fetchImpl` authenticates in another way. */
  token?: string;
  fetchImpl?: typeof fetch;
}

/**
 * Gets envelopes from a delegated issuer. The credential goes to `url` and nowhere else: no card,
 * description or redirect can name another place.
 */
export function remoteIssuer({ url, token, fetchImpl = fetch }: RemoteIssuerOptions): Issuer {
  const target = credentialUrl(url);
  const headers = { "content-type": "application/json", ...(token !== undefined && { authorization: bearer(token) }) };
  let described = false;

  async function exchange(init: RequestInit): Promise<JsonObject> {
    const response = await fetchImpl(target, { ...init, redirect: "manual" });
    const answer = parseObject(await response.text());
    if (response.status !== 200) throw new Error(`the issuer answered ${response.status}: ${JSON.stringify(asText(answer.error))}`);
    return answer;
  }

  return {
    acquisitionUrl: url,
    async issue(request, callerSignal) {
      const signal = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(callerSignal ? [callerSignal] : [])]);
      described ||= (await exchange({ signal })).protocol === protocol;
      if (!described) throw new Error(`${url} does not describe the protocol ${protocol}`);
      const { envelope } = await exchange({ method: "POST", headers, body: JSON.stringify(request), signal });
      if (!envelope) throw new Error(`the answer of ${url} holds no envelope`);
      return envelope;
    },
  };
}
