import { isIPv4 } from "node:net";

/** Parses a URL to which a credential will go, and refuses one that would send it in the clear. */
export function credentialUrl(address: string): URL {
  const url = URL.parse(address);
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new TypeError(`${JSON.stringify(address)} is not a URL like http://127.0.0.1:7420 or https://host.example`);
  }
  const host = url.hostname;
  const loopback = host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
  if (url.protocol === "http:" && !loopback) {
    throw new TypeError(`${address} would send the token in the clear; off loopback, use https`);
  }
  return url;
}

/** The Authorization header for a token, as it was typed or saved. Errors never quote it. */
export function bearer(token: string): string {
  const trimmed = token.trim();
  if (!/^[!-~]+$/.test(trimmed)) {
    throw new TypeError("the token is empty, or has spaces, several lines or characters outside ASCII");
  }
  return `Bearer ${trimmed}`;
}
