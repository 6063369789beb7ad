import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash, generateKeyPairSync, randomUUID } from "node:crypto";
import { after, before, test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import canonicalize from "canonicalize";
import { CompactSign } from "jose";

import { Ledger, LedgerError, localIssuer, replayStore, type Issuer, type Refusal } from "../src/index.ts";
import { payloadDigest } from "../src/sender/digest.ts";
import { Cluster } from "./cluster.ts";
import { listen } from "./listen.ts";

const uri = "urn:replay-ledger:authorization-envelope:v1";
const [orders, guild, external, tiny] = ["https://orders.test", "https://guild.test", "https://external.test", "https://tiny.test"];
const edwards = generateKeyPairSync("ed25519");
const caller = "agent://buyer";
const ed25519 = localIssuer({ key: edwards.privateKey.export({ format: "jwk" }), caller });
const p256 = localIssuer({ key: generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" }), caller });
const named = { id: "https://issuer.test", jwks: { keys: [{ ...edwards.publicKey.export({ format: "jwk" }), kid: "k1" }] } };

const cluster = new Cluster();
let ledger: Ledger;

before(async () => {
  await cluster.start(3, {
    issuers: [named, { id: ed25519.id }, { id: p256.id }],
    receivers: [
      { recipient: orders, profile: "jws", issuers: [named.id, ed25519.id, p256.id], purposes: ["order"] },
      { recipient: guild, profile: "agent-guild", issuers: [ed25519.id], purposes: ["order"] },
      { recipient: external, profile: "external" },
      { recipient: tiny, profile: "external", capacity: 1 },
    ],
  });
  ledger = connect(cluster.addresses);
});
after(() => cluster.stop());

const connect = (addresses: string[], timeoutMs = 60_000) => new Ledger({ addresses, token: cluster.token, timeoutMs });
const inAMinute = () => new Date(Date.now() + 60_000).toISOString();
const newKey = (recipient = external) => ({ recipient, key: randomUUID(), expiresAt: inAMinute() });

async function signed(issuer: Issuer, recipient: string, messageId = randomUUID()) {
  const { profile, contextProtocol, metadataKey, extensionUri } = await ledger.policy(recipient);
  const message = { messageId, parts: [{ text: "2 × café 😀" }, { data: { big: 2 ** 60, small: 1e-7 } }], metadata: { dataTaint: { labels: ["pii"] } } };
  const request = { profile, contextProtocol, recipient, purpose: "order", messageId, payloadDigest: payloadDigest(message, metadataKey) };
  const metadata = { ...message.metadata, [metadataKey]: await issuer.issue(request) };
  return { recipient, extensions: [extensionUri], message: JSON.stringify({ ...message, metadata }) };
}

/** Stands before the first node, and loses the replies to its first requests. */
function proxy(t: TestContext, lose: number, delayMs = 0) {
  return listen(t, async (response, { request, body }) => {
    const headers = { authorization: request.headers.authorization ?? "", "content-type": "application/json" };
    const answer = await fetch(`${cluster.addresses[0] ?? ""}${request.url ?? ""}`, { method: "POST", headers, body });
    const text = await answer.text();
    await sleep(delayMs);
    if (lose-- > 0) response.destroy();
    else response.writeHead(answer.status).end(text);
  });
}

for (const [name, issuer, recipient] of [["Ed25519", ed25519, orders], ["P-256", p256, orders], ["Agent Guild", ed25519, guild]] as const) {
  test(`a local ${name} envelope is authorized once, even if the message is signed again`, async () => {
    const id = randomUUID();
    const won = await ledger.authorize(await signed(issuer, recipient, id));
    assert.deepEqual([won.caller, won.messageId, won.labels], [caller, id, ["pii"]]);
    const replay = { name: "Refusal", reason: "replayed", position: won.position, idempotencyKey: won.idempotencyKey };
    await assert.rejects(ledger.authorize(await signed(issuer, recipient, id)), replay);
  });
}

test("a jws envelope signed with jose and canonicalize is authorized through curl", async () => {
  const message = { role: "ROLE_USER", messageId: randomUUID(), parts: [{ text: "ünïcode ✓" }] };
  const claims = {
    profile: "jws/v1",
    issuer: named.id,
    caller,
    recipient: orders,
    purpose: "order",
    contextProtocol: "a2a-message/jcs-sha256/v1",
    messageId: message.messageId,
    payloadDigest: `sha256:${createHash("sha256").update(canonicalize(message) ?? "").digest("hex")}`,
    nonce: randomUUID(),
    issuedAt: new Date().toISOString(),
    validUntil: inAMinute(),
  };
  const envelope = await new CompactSign(Buffer.from(JSON.stringify(claims)))
    .setProtectedHeader({ alg: "EdDSA", kid: "k1", typ: "a2a-envelope+jws" })
    .sign(edwards.privateKey);
  const input = JSON.stringify({ recipient: orders, extensions: [uri], messageJson: JSON.stringify({ ...message, metadata: { [uri]: envelope } }) });
  const verdicts = cluster.addresses.slice(0, 2).map((node) => {
    const headers = ["-H", "Content-Type: application/json", "-H", `Authorization: Bearer ${cluster.token}`];
    const args = ["-sS", "--noproxy", "*", ...headers, "--data-binary", "@-", `${node}/ledger.v1.LedgerService/Authorize`];
    const { outcome, reason } = JSON.parse(execFileSync("curl", args, { input, encoding: "utf8" })) as Refusal;
    return [outcome, reason];
  });
  assert.deepEqual(verdicts, [["authorized", ""], ["envelope_rejected", "replayed"]]);
});

test("a message is never mended, and a refusal spends nothing", async () => {
  const request = await signed(ed25519, orders);
  const bytes = Buffer.from(request.message);
  for (const message of [Buffer.concat([Buffer.from("\uFEFF"), bytes]), Buffer.concat([bytes, Buffer.of(0xff)]), request.message.replace("2 ", "\ud800")]) {
    await assert.rejects(ledger.authorize({ ...request, message }), { name: "Refusal", reason: "malformed" });
  }
  await assert.rejects(ledger.authorize({ ...request, message: " ".repeat((8 << 20) + 1) }), { code: "resource_exhausted" });
  await assert.rejects(ledger.authorize({ ...request, extensions: [] }), { outcome: "extension_required" });
  assert.equal((await ledger.authorize({ ...request, message: bytes })).outcome, "authorized");
});

test("provenance that is slow on every node is still read", async (t) => {
  const messageId = randomUUID();
  await ledger.authorize(await signed(ed25519, orders, messageId));
  const { url } = await proxy(t, 0, 4500);
  const { records } = await connect([url], 10_000).provenance({ subject: { messageId } });
  assert.equal(records.length, 1);
});

test("concurrent calls travel together, and each key has one winner", async (t) => {
  const { url, seen } = await proxy(t, 0);
  const client = connect([url]);
  const keys = Array.from({ length: 750 }, () => newKey());
  const results = await Promise.allSettled([...keys, ...keys].map((key) => client.consume(key)));
  assert.equal(seen.length, 2);
  for (const i of keys.keys()) {
    const pair = [results[i], results[i + keys.length]].map((r) => (r?.status === "rejected" ? (r.reason as Refusal).reason : "won"));
    assert.deepEqual(pair.sort(), ["replayed", "won"]);
  }
});

test("a bad call does not fail those that travel with it", async () => {
  const calls = [newKey(), { ...newKey(), expiresAt: "tomorrow" }, newKey(), { ...newKey(), key: "\ud800" }, newKey()];
  const results = await Promise.allSettled(calls.map((call) => ledger.consume(call)));
  const codes = results.map((r) => (r.status === "rejected" ? (r.reason as LedgerError).code : "won"));
  assert.deepEqual(codes, ["won", "invalid_argument", "won", "invalid_argument", "won"]);
});

test("a call with too long a list fails alone", async () => {
  const extensions = Array<string>(1025).fill("urn:example:".padEnd(100, "x"));
  const [honest, long] = [await signed(ed25519, orders), { ...(await signed(ed25519, orders)), extensions }];
  await Promise.all([assert.rejects(ledger.authorize(long), { code: "resource_exhausted" }), ledger.authorize(honest)]);
});

test("a cut on a later page makes provenance incomplete", async (t) => {
  const page = { records: [], droppedLabels: [], incomplete: false, detail: "", nextPageToken: "more" };
  const pages = [page, { ...page, incomplete: true, detail: "The search stopped." }, { ...page, nextPageToken: "" }];
  const { url } = await listen(t, (response) => response.end(JSON.stringify(pages.shift())));
  const { incomplete, detail } = await connect([url]).provenance({ subject: { messageId: "m" } });
  assert.deepEqual({ incomplete, detail }, { incomplete: true, detail: "The search stopped." });
});

test("a lost reply is not taken for a replay", async (t) => {
  const { url, seen } = await proxy(t, 2);
  const request = await signed(ed25519, orders);
  const { messageId } = await connect([url]).authorize(request);
  assert.equal(seen.length, 3);
  assert.equal((await ledger.provenance({ subject: { messageId } })).records.length, 1);
});

test("a caller cannot choose the attempt id", async () => {
  const key = { ...newKey(), attemptId: Buffer.alloc(16).toString("base64") };
  await ledger.consume(key);
  await assert.rejects(ledger.consume(key), { reason: "replayed" });
});

test("labels follow records and flags, over every page", async () => {
  const [parent, subject] = [{ messageId: randomUUID() }, { taskId: randomUUID() }];
  await ledger.record({ agent: orders, subject: parent, labels: ["secret"] });
  const records = await Promise.all(Array.from({ length: 1100 }, () => ledger.record({ agent: orders, subject, parents: [parent] })));
  assert.deepEqual(records[0]?.labels, ["secret"]);
  const { position } = await ledger.flag({ agent: orders, subject, labels: ["pii"], reason: "an address" });
  const found = await ledger.provenance({ subject });
  assert.deepEqual([found.labels, found.records.length, found.records.at(-1)?.position], [["pii", "secret"], 1101, position]);
  assert.equal(found.droppedLabels.length, 1100);
});

test("the replay store says true once, and never calls a failure a replay", async (t) => {
  const reasons: string[] = [];
  const store = replayStore(ledger, external, (refusal) => reasons.push(refusal.reason));
  const entry = { key: randomUUID(), expiresAt: inAMinute().replace("Z", "123+00:00") };
  assert.equal(await store.consume(entry), true);
  assert.equal(await store.consume(entry), false);
  assert.equal(await store.consume({ key: randomUUID(), expiresAt: "2020-01-01T00:00:00Z" }), false);
  assert.deepEqual(reasons, ["replayed", "expired"]);

  assert.equal(await replayStore(ledger, tiny).consume(newKey()), true);
  await assert.rejects(replayStore(ledger, tiny).consume(newKey()), { code: "resource_exhausted" });
  const down = connect([(await listen(t, (response) => response.destroy())).url], 200);
  await assert.rejects(replayStore(down, external).consume(newKey()), (error) => error instanceof LedgerError && error.unavailable);
});

test("a wrong token is an error that names it", async () => {
  await assert.rejects(new Ledger({ addresses: cluster.addresses, token: "wrong" }).consume(newKey()), { code: "unauthenticated" });
});

test("calls outlive the leader, and what was spent stays spent", async () => {
  const keys = Array.from({ length: 200 }, () => newKey());
  await Promise.all([cluster.killLeader(), ...keys.map((key) => ledger.consume(key))]);
  await ledger.consume(newKey());
  await Promise.all(keys.map((key) => assert.rejects(ledger.consume(key), { reason: "replayed" })));
});
