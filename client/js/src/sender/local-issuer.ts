import { createPrivateKey, sign, type KeyObject, type webcrypto } from "node:crypto";

import { asObject, asText, parseObject, type JsonObject } from "../json.ts";
import { didKey } from "./did-key.ts";
import { canonical, sha256 } from "./digest.ts";
import type { EnvelopeRequest, Issuer } from "./issuer.ts";

const defaultLifetimeSeconds = 300;

export interface LocalIssuerOptions {
  /** A private Ed25519 or P-256 JWK, or the text of the file that `ledgerctl envelope keygen` writes. */
  key: webcrypto.JsonWebKey | JsonObject | string;
  /** Who the envelopes say is sending. */
  caller: string;
  /** The name under which receivers pin the key. The default is the key's did:key. */
  id?: string;
}

type Claims = Omit<EnvelopeRequest, "profile" | "lifetimeSeconds"> & Record<"issuer" | "caller" | "nonce" | "issuedAt" | "validUntil", string>;

/** Signs with a key that this process holds, in either profile. */
export function localIssuer({ key: given, caller, id }: LocalIssuerOptions): Issuer & { readonly id: string } {
  // This check comes first because the errors of JSON.parse and createPrivateKey quote their input.
  const key = typeof given === "string" ? parseObject(given.trim()) : asObject(given);
  if ((key.crv !== "Ed25519" && key.crv !== "P-256") || !asText(key.d)) throw new TypeError("the key must be a private JWK on Ed25519 or P-256");
  const secret = createPrivateKey({ key, format: "jwk" });
  const did = didKey(secret.export({ format: "jwk" }));
  const issuer = id ?? did;
  const kid = asText(key.kid) || (issuer === did ? did : "");
  if (!kid) throw new TypeError(`the key needs the kid under which ${issuer} is pinned`);

  function issue({ profile, lifetimeSeconds = defaultLifetimeSeconds, ...request }: EnvelopeRequest): unknown {
    const now = Date.now();
    const claims = {
      ...request,
      issuer,
      caller,
      // Signing one message again gives the same nonce, and so "replayed" while the first envelope is valid.
      nonce: sha256(Buffer.from(hexOf(request.payloadDigest), "hex"), request.purpose),
      issuedAt: new Date(now).toISOString(),
      validUntil: new Date(now + lifetimeSeconds * 1000).toISOString(),
    };
    if (profile === "jws") return signJws(claims, secret, kid);
    if (profile === "agent-guild" && issuer === did && key.crv === "Ed25519") return signGuild(claims, secret);
    throw new TypeError(`cannot sign for the profile ${JSON.stringify(profile)}: only for jws, or agent-guild as an Ed25519 did:key`);
  }
  return { id: issuer, issue: (request) => Promise.try(issue, request) };
}

function hexOf(payloadDigest: string): string {
  return payloadDigest.slice("sha256:".length);
}

function signJws(claims: Claims, key: KeyObject, kid: string): string {
  const edwards = key.asymmetricKeyType === "ed25519";
  const header = { alg: edwards ? "EdDSA" : "ES256", kid, typ: "a2a-envelope+jws" };
  const input = [header, { profile: "jws/v1", ...claims }].map((part) => canonical(part).toString("base64url")).join(".");
  const signature = sign(edwards ? null : "sha256", Buffer.from(input), { key, dsaEncoding: "ieee-p1363" });
  return `${input}.${signature.toString("base64url")}`;
}

function signGuild(claims: Claims, key: KeyObject): object {
  const unsigned = {
    type: "AgentGuildMachineEnvelope",
    protocol: "agent-guild/machine-envelope/v1",
    version: 1,
    verification: { suite: "eddsa-jcs-2022" },
    id: envelopeId(claims),
    issuer: claims.issuer,
    issued_at: claims.issuedAt,
    valid_until: claims.validUntil,
    sender: { did: claims.caller },
    message: {
      kind: claims.purpose,
      recipient: claims.recipient,
      nonce: claims.nonce,
      payload_sha256: hexOf(claims.payloadDigest),
      context: { protocol: claims.contextProtocol, message_id: claims.messageId },
    },
  };
  const proven = { ...unsigned, proof: sign(null, canonical(unsigned), key).toString("hex") };
  return { ...proven, envelope_sha256: sha256(canonical(proven)) };
}

/** Agent Guild's own receiver takes the id as its replay key, so it is made as the Go signer makes it. */
function envelopeId({ issuer, caller, recipient, nonce }: Claims): string {
  const pieces = [issuer, caller, recipient, nonce].flatMap((field) => {
    const length = Buffer.alloc(4);
    length.writeUInt32BE(Buffer.byteLength(field));
    return [length, field];
  });
  return `urn:sha256:${sha256(...pieces)}`;
}
