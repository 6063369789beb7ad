import assert from "node:assert/strict";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Real ledgerd processes on loopback. LEDGER_TEST_BINARY names the program; otherwise it is built. */
export class Cluster {
  readonly nodes: { url: string; process: ChildProcess }[] = [];
  readonly #dir = mkdtempSync(join(tmpdir(), "ledger-js-"));
  readonly #binary = process.env.LEDGER_TEST_BINARY ?? join(this.#dir, "ledgerd");
  token = "";

  get addresses(): string[] {
    return this.nodes.map((node) => node.url);
  }

  async start(size: number, policy: object): Promise<void> {
    if (!process.env.LEDGER_TEST_BINARY) {
      execFileSync("go", ["build", "-o", this.#binary, "github.com/replay-ledger/ledgerd/cmd/ledgerd"]);
    }
    execFileSync(this.#binary, ["init", "--data", join(this.#dir, "0")], { stdio: "pipe" });
    this.token = readFileSync(join(this.#dir, "0", "admin.token"), "utf8").trim();
    await this.#serve();
    while (this.nodes.length < size) await this.#serve(`--join=${String((await this.#admin("CreateInvite", {})).invite)}`);
    await this.#admin("ApplyPolicy", { policy: JSON.stringify(policy) });
  }

  async killLeader(): Promise<void> {
    await until("a leader", async () => {
      for (const node of this.nodes) {
        if ((await readiness(node.url))?.headers.has("ledger-leader")) return kill(node.process).then(() => true);
      }
      return false;
    });
  }

  async stop(): Promise<void> {
    await Promise.all(this.nodes.map((node) => kill(node.process)));
    rmSync(this.#dir, { recursive: true });
  }

  async #serve(...args: string[]): Promise<void> {
    const data = join(this.#dir, String(this.nodes.length));
    const anyPort = "127.0.0.1:0";
    const node = { url: "", process: spawn(this.#binary, ["serve", "--data", data, "--listen", anyPort, "--raft", anyPort, ...args]) };
    this.nodes.push(node);
    let log = "";
    node.process.stderr.on("data", (chunk: Buffer) => (log += chunk.toString()));
    await until(data, async () => {
      assert.equal(node.process.exitCode, null, log);
      node.url = /msg=serving .*api=(\S+)/.exec(log)?.[1] ?? "";
      return (await readiness(node.url))?.ok === true;
    });
  }

  async #admin(method: string, request: object): Promise<Record<string, unknown>> {
    const response = await fetch(`${this.addresses[0] ?? ""}/ledger.v1.AdminService/${method}`, {
      method: "POST",
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json" },
      body: JSON.stringify(request),
    });
    const answer = (await response.json()) as Record<string, unknown>;
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }
}

function readiness(url: string): Promise<Response | undefined> {
  return fetch(`${url}/readyz`).catch(() => undefined);
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null && child.kill("SIGKILL")) await once(child, "exit");
}

async function until(what: string, condition: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
    await sleep(20);
  }
}
