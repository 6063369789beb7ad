import { readFileSync } from "node:fs";

/** How to reach a cluster. */
export interface LedgerConfig {
  /** The URLs of some or all of the nodes. The default is `http://127.0.0.1:7420`. */
  addresses?: readonly string[];
  token: string;
  /** The certificates to trust, in PEM, as `ledgerctl cluster ca` prints them. */
  ca?: string;
  /** How long a call goes on trying. The default, 10,000, outlasts an election several times over. */
  timeoutMs?: number;
}

/** Reads LEDGER_ADDR (URLs, comma-separated), LEDGER_TOKEN or LEDGER_TOKEN_FILE, and LEDGER_CA. */
export function configFromEnv(env: Partial<Record<string, string>> = process.env): LedgerConfig {
  const read = (path?: string) => (path ? readFileSync(path, "utf8").trim() : undefined);
  const token = env.LEDGER_TOKEN || read(env.LEDGER_TOKEN_FILE);
  if (!token) throw new TypeError("there is no token; set LEDGER_TOKEN or LEDGER_TOKEN_FILE");
  return { addresses: env.LEDGER_ADDR?.split(","), token, ca: read(env.LEDGER_CA) };
}
