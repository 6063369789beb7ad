// A real ledgerd on loopback, with an issuer that it trusts.
import { execFileSync, spawn } from "node:child_process";
import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";

export const issuer = "https://issuer.example";
export const recipient = "https://payments.example/a2a";
const extension = "urn:replay-ledger:authorization-envelope:v1";

export const scratch = mkdtempSync(join(tmpdir(), "ledgerd-console-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Builds a program of this checkout, unless LEDGERD_BIN names a folder that already has it. */
export function program(name: "ledgerd" | "ledgerctl"): string {
  const { LEDGERD_BIN: built } = process.env;
  if (built) return join(built, name);
  const path = join(scratch, name);
  execFileSync("go", ["build", "-o", path, `./cmd/${name}`], { cwd: join(import.meta.dirname, "../../../..") });
  return path;
}

/** Waits for a line that matches, and returns the pattern's group. */
export function printed(output: Readable, pattern: RegExp): Promise<string> {
  return new Promise((resolve, reject) => {
    const seen: string[] = [];
    createInterface(output)
      .on("line", (line) => {
        const found = pattern.exec(line)?.[1];
        if (found) resolve(found);
        seen.push(line);
      })
      .on("close", () => reject(new Error(`the program ended without ${String(pattern)}:\n${seen.join("\n")}`)));
  });
}

/** A Record call about messages. */
export interface Derivation {
  id: string;
  parents?: string[];
  labels?: string[];
  declassify?: string[];
  reason?: string;
}

export class Ledger {
  private readonly keys = generateKeyPairSync("ed25519");
  private readonly adminToken: string;
  readonly url: string;
  readonly stop: () => Promise<void>;

  private constructor(url: string, adminToken: string, stop: () => Promise<void>) {
    this.url = url;
    this.adminToken = adminToken;
    this.stop = stop;
  }

  static async start(ledgerd: string): Promise<Ledger> {
    const data = mkdtempSync(join(scratch, "data-"));
    execFileSync(ledgerd, ["init", "--data", data], { stdio: "pipe" });
    const anyPort = "127.0.0.1:0";
    const child = spawn(ledgerd, ["serve", "--data", data, "--listen", anyPort, "--raft", anyPort]);
    process.on("exit", () => child.kill("SIGKILL"));
    const exited = once(child, "exit");
    const url = await printed(child.stderr, /api=(http:\S+)/);
    while (!(await fetch(`${url}/readyz`)).ok) await setTimeout(20);
    const ledger = new Ledger(url, readFileSync(join(data, "admin.token"), "utf8").trim(), async () => {
      child.kill("SIGKILL");
      await exited;
    });
    await ledger.applyPolicy();
    return ledger;
  }

  /** Calls the API as the admin. */
  async call<Answer>(method: string, request: object): Promise<Answer> {
    const response = await fetch(`${this.url}/ledger.v1.${method}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${this.adminToken}` },
      body: JSON.stringify(request),
    });
    if (!response.ok) throw new Error(`${method}: ${await response.text()}`);
    return (await response.json()) as Answer;
  }

  async applyPolicy(capacity = 1000): Promise<void> {
    const key = { ...this.keys.publicKey.export({ format: "jwk" }), kid: "k1" };
    const policy = {
      issuers: [{ id: issuer, jwks: { keys: [key] } }],
      receivers: [{ recipient, profile: "jws", issuers: [issuer], purposes: ["pay"], capacity }],
    };
    await this.call("AdminService/ApplyPolicy", { policy: JSON.stringify(policy) });
  }

  async token(name: string, role = "auditor"): Promise<string> {
    const request = { name, roles: [role], recipients: role === "receiver" ? [recipient] : [] };
    return (await this.call<{ token: string }>("AdminService/CreateToken", request)).token;
  }

  /** Signs a message, and returns a function that presents it to Authorize. */
  signed(messageId: string, claims: object = {}): () => Promise<{ outcome: string; position?: string }> {
    const message = { messageId, parts: [{ text: "pay" }] }; // already in RFC 8785 order
    const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
    const signedPart = `${encode({ alg: "EdDSA", kid: "k1", typ: "a2a-envelope+jws" })}.${encode({
      profile: "jws/v1",
      issuer,
      caller: "agent://buyer",
      recipient,
      purpose: "pay",
      contextProtocol: "a2a-message/jcs-sha256/v1",
      messageId,
      payloadDigest: `sha256:${createHash("sha256").update(JSON.stringify(message)).digest("hex")}`,
      nonce: randomUUID(),
      issuedAt: new Date(),
      validUntil: new Date(Date.now() + 600_000),
      ...claims,
    })}`;
    const envelope = `${signedPart}.${sign(null, Buffer.from(signedPart), this.keys.privateKey).toString("base64url")}`;
    const messageJson = JSON.stringify({ ...message, metadata: { [extension]: envelope } });
    return () => this.call("LedgerService/Authorize", { recipient, messageJson, extensions: [extension] });
  }

  /** Records the derivations in order, and returns the position of the last. */
  async derive(derivations: Derivation[]): Promise<string> {
    let position = "";
    for (let i = 0; i < derivations.length; i += 1000) {
      const calls = derivations.slice(i, i + 1000).map(({ id, parents = [], ...rest }) => ({
        agent: recipient,
        subject: { messageId: id },
        parents: parents.map((messageId) => ({ messageId })),
        ...rest,
      }));
      const { results } = await this.call<{
        results: { response?: { position: string }; error?: { message: string } }[];
      }>("LedgerService/RecordBatch", { calls });
      for (const { response, error } of results) {
        if (!response) throw new Error(error?.message);
        position = response.position;
      }
    }
    return position;
  }

  async flag(messageId: string, label: string, reason: string): Promise<void> {
    await this.call("LedgerService/Flag", { subject: { messageId }, labels: [label], reason });
  }
}
