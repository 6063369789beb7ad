import type { webcrypto } from "node:crypto";

const base58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/** The did:key of an Ed25519 or P-256 key: in base58, a multicodec tag and then the public key. */
export function didKey({ crv, x = "", y = "" }: webcrypto.JsonWebKey): string {
  const parity = (Buffer.from(y, "base64url").at(-1) ?? 0) & 1;
  const tag = crv === "Ed25519" ? "ed01" : `80240${2 + parity}`;
  let digits = "";
  for (let n = BigInt(`0x${tag}${Buffer.from(x, "base64url").toString("hex")}`); n > 0n; n /= 58n) {
    digits = base58.charAt(Number(n % 58n)) + digits;
  }
  return `did:key:z${digits}`;
}
