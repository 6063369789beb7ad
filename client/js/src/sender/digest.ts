import { createHash } from "node:crypto";

import canonicalize from "canonicalize";

import { asObject, type JsonObject } from "../json.ts";

/** The RFC 8785 form of an object. */
export function canonical(value: object): Buffer {
  return Buffer.from(canonicalize(value) ?? "");
}

/** The SHA-256 of the pieces, joined, in hex. */
export function sha256(...pieces: (Uint8Array | string)[]): string {
  return pieces.reduce((hash, piece) => hash.update(piece), createHash("sha256")).digest("hex");
}

/** The digest of a Message's wire form, less the envelope's entry, and less metadata that is then empty. */
export function payloadDigest(message: JsonObject, metadataKey: string): string {
  const others = Object.entries(asObject(message.metadata)).filter(([key]) => key !== metadataKey);
  return `sha256:${sha256(canonical({ ...message, metadata: others.length ? Object.fromEntries(others) : undefined }))}`;
}
