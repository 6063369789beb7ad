import { asArray, asObject, asText } from "../json.ts";
import { SendError } from "./error.ts";
import type { EnvelopeRequest, Issuer } from "./issuer.ts";

/** What an agent is willing to sign. */
export interface Willingness {
  issuer: Issuer;
  /** A card may rule the purpose out, but never chooses it. */
  purpose: string;
  /**
   * Maps an origin, or the exact URL of an endpoint, to the one recipient that may be signed for
   * there. At an origin with no pins, a card's recipient must be a URL of that origin.
   */
  pins?: Readonly<Record<string, string>>;
  /**
   * Acquisition URLs that a card may name although they are not the issuer's, for receivers that
   * pin several issuers. They are never contacted.
   */
  otherIssuers?: readonly string[];
  /** The issuer's choice when it is absent. */
  lifetimeSeconds?: number;
}

/** What a sender agreed to sign for one endpoint. */
export interface Terms {
  uri: string;
  metadataKey: string;
  request: Omit<EnvelopeRequest, "messageId" | "payloadDigest">;
}

/** Holds a card, which is the other side's word, against what the sender is willing to sign. */
export function agree(willing: Willingness, card: unknown, endpoint: string): Terms {
  // The entry is known by its params, since a receiver's policy may give it any URI.
  const entry = asArray(asObject(asObject(card).capabilities).extensions)
    .map((extension) => ({ uri: asText(asObject(extension).uri), params: asObject(asObject(extension).params) }))
    .find(({ params }) => "metadata_key" in params && "context_protocol" in params);
  if (!entry) throw new SendError("not_offered", "the agent's card does not offer authorization envelopes");

  const { uri, params } = entry;
  const { purpose, lifetimeSeconds } = willing;
  const [recipient, metadataKey] = [asText(params.recipient), asText(params.metadata_key)];
  const purposes = [...asArray(params.purposes), params.kind].filter(Boolean);
  checkRecipient(willing.pins ?? {}, recipient, endpoint);
  checkIssuer(willing, params.acquisition);
  if (!/^[!-~]+$/.test(uri) || uri.includes(",")) distrust(`the extension's URI ${quote(uri)} cannot stand in a header`);
  if (/^(dataTaint)?$/i.test(metadataKey)) distrust(`an envelope cannot go under the metadata key ${quote(metadataKey)}`);
  if (!purposes.includes(purpose)) distrust(`it accepts the purposes ${quote(purposes)}, not ${quote(purpose)}`);

  const profile = asText(params.profile) || (params.kind ? "agent-guild" : "jws");
  const contextProtocol = asText(params.context_protocol);
  return { uri, metadataKey, request: { profile, contextProtocol, recipient, purpose, lifetimeSeconds } };
}

/** Keeps one agent from collecting an envelope that it could spend at another. */
function checkRecipient(pins: Readonly<Record<string, string>>, recipient: string, endpoint: string): void {
  const here = (address: string) => origin(address) !== undefined && origin(address) === origin(endpoint);
  const trimmed = (address: string) => address.replace(/\/+$/, "");
  const nearby = Object.entries(pins).filter(([address]) => here(address));
  if (nearby.length) {
    // Agents that share a host must not pass for each other, so another endpoint's pin never counts.
    const pin = nearby.find(([address]) => trimmed(address) === trimmed(endpoint)) ?? nearby.find(([address]) => new URL(address).pathname === "/");
    if (pin?.[1] !== recipient) distrust(`it names the recipient ${quote(recipient)}, which is not pinned for ${quote(endpoint)}`);
  } else if (!here(recipient)) {
    distrust(`it names the recipient ${quote(recipient)}, which is not at the origin of ${quote(endpoint)}; if that is right, add it to pins`);
  }
}

function checkIssuer({ issuer, otherIssuers = [] }: Willingness, acquisition: unknown): void {
  if (acquisition && acquisition !== issuer.acquisitionUrl && !otherIssuers.includes(asText(acquisition))) {
    distrust(`it names the issuer at ${quote(acquisition)}, which is not this sender's; if the receiver pins yours too, add that URL to otherIssuers`);
  }
}

/** Only HTTP URLs have one: to URL, every did: and agent: name has the same origin, "null". */
function origin(address: string): string | undefined {
  return /^https?:\/\//i.test(address) ? URL.parse(address)?.origin : undefined;
}

function distrust(why: string): never {
  throw new SendError("untrusted_card", `the agent's card gets no envelope: ${why}`);
}

function quote(value: unknown): string {
  return JSON.stringify(value);
}
