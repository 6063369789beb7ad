// Prints docs/spec/vectors/authorization-envelope.json. It shares no hashing or signing code with the
// project's own signers, so that the vectors check those too.
import { createECDH, createPrivateKey, createPublicKey, hash, sign, type KeyObject } from "node:crypto";

import canonicalize from "canonicalize";
import { CompactSign } from "jose";

import { didKey } from "../src/sender/did-key.ts";

const jcs = (value: unknown) => canonicalize(value) ?? "";
const sha256 = (text: string) => hash("sha256", text);
const seed = (name: string) => Buffer.from(sha256(`a2a envelope vectors: ${name}`), "hex");

/** The members' order is spelled out, because it gets signed and Node promises none. */
function publicJwk(key: KeyObject) {
  const { kty, crv, x, y } = createPublicKey(key).export({ format: "jwk" });
  return kty === "EC" ? { kty, x, y, crv } : { crv, x, kty };
}

function ed25519(name: string): KeyObject {
  const pkcs8 = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), seed(name)]);
  return createPrivateKey({ key: pkcs8, format: "der", type: "pkcs8" });
}

function p256(name: string): KeyObject {
  const pair = createECDH("prime256v1");
  pair.setPrivateKey(seed(name));
  const [x, y, d] = [pair.getPublicKey().subarray(1, 33), pair.getPublicKey().subarray(33), seed(name)].map((bytes) => bytes.toString("base64url"));
  return createPrivateKey({ key: { kty: "EC", crv: "P-256", x, y, d }, format: "jwk" });
}

const [pinned, pinnedP256, stranger] = [ed25519("pinned"), p256("pinned P-256"), ed25519("stranger")];
const at = (seconds: number) => new Date(Date.UTC(2027, 0, 15, 12, 0, seconds)).toISOString().replace(".000", "");
const common = { purposes: ["place-order"], denyCallers: ["agent://stolen"], maxLifetimeSeconds: 3600 };
const receivers = {
  jws: {
    ...common,
    profile: "jws",
    recipient: "https://orders.example/a2a",
    extensionUri: "urn:replay-ledger:authorization-envelope:v1",
    metadataKey: "urn:replay-ledger:authorization-envelope:v1",
    contextProtocol: "a2a-message/jcs-sha256/v1",
    issuers: [{ id: "https://issuer.example", keys: [{ ...publicJwk(pinned), kid: "k1" }, { ...publicJwk(pinnedP256), kid: "k2" }] }],
  },
  guild: {
    ...common,
    profile: "agent-guild",
    recipient: "https://offers.example/a2a",
    extensionUri: "https://agent-guild-5d5r.onrender.com/extensions/machine-envelope/v1",
    metadataKey: "io.agent-guild/machine-envelope",
    contextProtocol: "agent-guild/a2a-message-binding/v1",
    issuers: [{ id: didKey(publicJwk(pinned)), keys: [] }],
  },
};

type Claims = Record<"issuer" | "caller" | "recipient" | "purpose" | "contextProtocol" | "messageId" | "payloadDigest" | "nonce" | "issuedAt" | "validUntil", string>;

/** How a case departs from a good request. */
interface Change {
  /** Members of the message that is signed, and of the one that is sent. */
  signed?: object;
  sent?: object;
  /** Replaces a piece of the wire text. */
  edit?: [string, string];
  claims?: Partial<Claims>;
  key?: KeyObject;
  /** More members for the JWS header, for what is signed, and for Agent Guild's message.context. */
  header?: object;
  members?: object;
  context?: object;
  /** Replaces the signed envelope. */
  envelope?: (signed: unknown) => unknown;
  extensions?: string[];
  now?: string;
}

function signJws(claims: Claims, { key = pinned, header, members }: Change): Promise<string> {
  const payload = Buffer.from(JSON.stringify({ profile: "jws/v1", ...claims, ...members }));
  return new CompactSign(payload).setProtectedHeader({ alg: "EdDSA", kid: "k1", typ: "a2a-envelope+jws", ...header }).sign(key);
}

function signGuild(claims: Claims, { key = pinned, members, context }: Change): object {
  const body = {
    type: "AgentGuildMachineEnvelope",
    protocol: "agent-guild/machine-envelope/v1",
    version: 1,
    verification: { suite: "eddsa-jcs-2022" },
    issuer: claims.issuer,
    issued_at: claims.issuedAt,
    valid_until: claims.validUntil,
    sender: { did: claims.caller },
    message: {
      kind: claims.purpose,
      recipient: claims.recipient,
      nonce: claims.nonce,
      payload_sha256: claims.payloadDigest.replace("sha256:", ""),
      context: { protocol: claims.contextProtocol, message_id: claims.messageId, ...context },
    },
    ...members,
  };
  const proven = { ...body, proof: sign(null, Buffer.from(jcs(body)), key).toString("hex") };
  return { ...proven, envelope_sha256: sha256(jcs(proven)) };
}

const cases: object[] = [];

async function add(receiver: keyof typeof receivers, name: string, verdict: string, change: Change = {}): Promise<void> {
  const { recipient, contextProtocol, metadataKey, extensionUri, issuers } = receivers[receiver];
  const signed: { messageId: string; metadata?: object } = { ...{ role: "ROLE_USER", parts: [{ text: "two crates" }] }, messageId: "m-1", ...change.signed };
  const claims = {
    ...{ issuer: issuers[0]?.id ?? "", caller: "agent://buyer", recipient, purpose: "place-order", contextProtocol },
    ...{ messageId: signed.messageId, payloadDigest: `sha256:${sha256(jcs(signed))}`, nonce: name, issuedAt: at(0), validUntil: at(300) },
    ...change.claims,
  };
  const issued = receiver === "jws" ? await signJws(claims, change) : signGuild(claims, change);
  const sent = { ...signed, ...change.sent };
  const text = JSON.stringify({ ...sent, metadata: { ...sent.metadata, [metadataKey]: change.envelope ? change.envelope(issued) : issued } });
  const [outcome, reason] = /^authorized$|_required$/.test(verdict) ? [verdict, ""] : ["envelope_rejected", verdict];
  const { now = at(10), extensions = [extensionUri], edit } = change;
  cases.push({ name, receiver, now, extensions, message: edit ? text.replace(...edit) : text, outcome, reason });
}

for (const to of ["jws", "guild"] as const) {
  const uri = receivers[to].extensionUri;
  const once = { nonce: "once" };
  await add(to, "not activated", "extension_required", { claims: once, extensions: [] });
  await add(to, "listed only in the message", "extension_required", { signed: { extensions: [uri] }, extensions: [] });
  await add(to, "a longer URI", "extension_required", { extensions: [`${uri}0`] });
  await add(to, "no envelope", "envelope_required", { envelope: () => undefined });
  await add(to, "a changed message", "payload_mismatch", { claims: once, edit: ["two crates", "ten crates"] });
  await add(to, "a changed messageId", "wrong_message_id", { claims: once, sent: { messageId: "m-2" } });
  await add(to, "the exact message, whose nonce the refusals left whole", "authorized", { claims: once });
  await add(to, "the same again", "replayed", { claims: once });
  await add(to, "its nonce in a new envelope", "replayed", { claims: { ...once, validUntil: at(600) } });
  await add(to, "its nonce on another message", "replayed", { claims: once, signed: { messageId: "m-3" } });
  await add(to, "its nonce from another caller", "authorized", { claims: { ...once, caller: "agent://other" } });

  await add(to, "activated in a list", "authorized", { extensions: [`urn:other, ${uri}`] });
  await add(to, "activated on a second line", "authorized", { extensions: ["urn:other", uri] });
  await add(to, "signed with empty metadata", "authorized", { signed: { metadata: {} } });
  await add(to, "another spelling of the same JSON", "authorized", { edit: [`"two crates"`, ` "\\u0074wo crates"\n`] });
  await add(to, "a member that A2A does not define", "authorized", { signed: { "x-note": null } });
  await add(to, "an unknown claim", "authorized", { members: { note: "ignored" } });
  await add(to, "a label removed", "payload_mismatch", { signed: { metadata: { dataTaint: { labels: ["pii"] } } }, sent: { metadata: {} } });
  await add(to, "a contextId added", "payload_mismatch", { sent: { contextId: "c-1" } });
  await add(to, "a repeated member", "malformed", { edit: [`{"text"`, `{"text":"ten crates","text"`] });
  await add(to, "a lone surrogate", "malformed", { signed: { note: "\ufffd" }, edit: ["\ufffd", "\\ud800"] });
  await add(to, "an integer that would be rounded", "malformed", { signed: { n: 2 ** 53 }, edit: ["9007199254740992", "9007199254740993"] });

  await add(to, "an envelope that is a number", "malformed", { envelope: () => 7 });
  await add(to, "no nonce", "malformed", { claims: { nonce: undefined } });
  await add(to, "a time with no zone", "malformed", { claims: { validUntil: at(300).replace("Z", "") } });
  await add(to, "another issuer", "untrusted_issuer", { key: stranger, claims: { issuer: didKey(publicJwk(stranger)) } });
  await add(to, "another key in the issuer's name", "bad_signature", { key: stranger });
  await add(to, "another recipient", "wrong_recipient", { claims: { recipient: `${receivers[to].recipient}/` } });
  await add(to, "another purpose", "wrong_purpose", { claims: { purpose: "refund" } });
  await add(to, "a denied caller", "caller_denied", { claims: { caller: "agent://stolen" } });
  await add(to, "another context protocol", "wrong_context", { claims: { contextProtocol: "other/v1" } });

  await add(to, "the longest lifetime", "authorized", { claims: { validUntil: at(3600) } });
  await add(to, "a second more", "lifetime_too_long", { claims: { validUntil: at(3601) } });
  await add(to, "issued 30 s ahead", "authorized", { claims: { issuedAt: at(40) } });
  await add(to, "issued 31 s ahead", "not_yet_valid", { claims: { issuedAt: at(41) } });
  await add(to, "a microsecond left, in another zone", "authorized", { claims: { validUntil: "2027-01-15T14:05:00.000001+02:00" }, now: at(300) });
  await add(to, "at the moment of expiry", "expired", { now: at(300) });
}

const unsigned = (token: unknown) => `${Buffer.from(`{"alg":"none","kid":"k1","typ":"a2a-envelope+jws"}`).toString("base64url")}.${String(token).split(".")[1] ?? ""}.`;
await add("jws", "ES256", "authorized", { key: pinnedP256, header: { alg: "ES256", kid: "k2" } });
await add("jws", "alg Ed25519", "authorized", { header: { alg: "Ed25519" } });
await add("jws", "alg none", "malformed", { envelope: unsigned });
await add("jws", "an unknown kid", "untrusted_issuer", { header: { kid: "k9" } });
await add("jws", "a key in the header", "malformed", { key: stranger, header: { jwk: publicJwk(stranger) } });
await add("jws", "another typ", "malformed", { header: { typ: "JWT" } });
await add("jws", "another profile", "malformed", { members: { profile: "jws/v2" } });
await add("guild", "another version", "malformed", { members: { version: 2 } });
await add("guild", "a wrong checksum", "malformed", { envelope: (signed) => ({ ...(signed as object), envelope_sha256: sha256("") }) });
await add("guild", "a wider context", "wrong_context", { context: { task_id: "t-1" } });

const metadataKey = receivers.jws.metadataKey;
const digests = [
  ["only the envelope in metadata", `{"messageId":"m","metadata":{"${metadataKey}":"x"}}`, `{"messageId":"m"}`],
  ["other metadata", `{"metadata":{"z":1,"${metadataKey}":"x","a":{}},"messageId":"m"}`, `{"messageId":"m","metadata":{"a":{},"z":1}}`],
  ["a part keeps an entry of that name", `{"parts":[{"metadata":{"${metadataKey}":"x"}}]}`, `{"parts":[{"metadata":{"${metadataKey}":"x"}}]}`],
  ["numbers", `{"n":[1.0, 1E2, -0.0, 1e21, 0.0000001, 9007199254740992]}`, `{"n":[1,100,0,1e+21,1e-7,9007199254740992]}`],
  ["escapes", `{"s":"\\u00e9\\/\\u000a\\u001F\\u003c\\ud83d\\ude00"}`, `{"s":"é/\\n\\u001f<😀"}`],
  ["names sort by UTF-16 code units", `{"\uff21":1,"😀":2,"a":3,"B":4}`, `{"B":4,"a":3,"😀":2,"\uff21":1}`],
].map(([name, message, canonical = ""]) => ({ name, metadataKey, message, canonical, digest: `sha256:${sha256(canonical)}` }));

// message_id "m-1", role ROLE_USER, a text part and a raw part.
const protobuf = "0a036d2d31" + "2001" + "2a040a026869" + "2a041202fbff";
const protoJson = `{"messageId":"m-1","parts":[{"text":"hi"},{"raw":"+/8="}],"role":"ROLE_USER"}`;
const grpc = [
  { name: "names, enums and bytes", protobuf, canonical: protoJson, digest: `sha256:${sha256(protoJson)}` },
  { name: "an empty context_id is left out", protobuf: `${protobuf}1200`, canonical: protoJson, digest: `sha256:${sha256(protoJson)}` },
  { name: "the unknown field 99", protobuf: `${protobuf}980601`, canonical: null, digest: null },
];

console.log(JSON.stringify({ digests, grpc, receivers, cases }, null, 2));
