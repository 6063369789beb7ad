import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import type { ServerResponse } from "node:http";
import { test } from "node:test";

import { AgentCard, SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

import { localIssuer, remoteIssuer, Sender, type SenderOptions } from "../src/index.ts";
import { listen, type Seen } from "./listen.ts";

const uri = "urn:replay-ledger:authorization-envelope:v1";
const local = localIssuer({ key: generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" }), caller: "agent://buyer" });
const message = { messageId: "m-1", role: "ROLE_USER", parts: [{ text: "hello" }] };
const request = SendMessageRequest.fromJSON({ message });

function clientOf(url: string, options: Partial<SenderOptions> = {}, params: object = {}) {
  const sender = new Sender({ issuer: local, purpose: "order", ...options });
  const entry = { uri, params: { metadata_key: uri, context_protocol: "c", recipient: `${url}/a2a`, purposes: ["order"], ...params } };
  const card = AgentCard.fromJSON({
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true, extensions: [entry] },
  });
  return new ClientFactory({ transports: [sender.transport((fetchImpl) => new JsonRpcTransportFactory({ fetchImpl }))] }).createFromAgentCard(card);
}

const send = async (...args: Parameters<typeof clientOf>) => (await clientOf(...args)).sendMessage(request);
const rpc = ({ body }: Seen, members: object) => JSON.stringify({ jsonrpc: "2.0", id: (JSON.parse(body) as { id: number }).id, ...members });
const echo = (response: ServerResponse, seen: Seen) => response.writeHead(200, { "A2A-Extensions": `urn:other, ${uri}` }).end(rpc(seen, { result: { message } }));

test("a retry resends the same bytes, after a 503 and after a lost reply", async (t) => {
  const agent = await listen(t, (response, seen) => {
    if (agent.seen.length === 1) response.writeHead(503).end();
    else if (agent.seen.length === 2) response.destroy();
    else if (agent.seen.length === 3) response.writeHead(502).end();
    else echo(response, seen);
  });
  await send(agent.url);
  assert.equal(agent.seen.length, 4);
  assert.equal(new Set(agent.seen.map(({ body }) => body)).size, 1);
  assert.match(agent.seen[0]?.body ?? "", /envelope:v1":"ey/);
});

test("an outage that lasts is not a refusal", async (t) => {
  const agent = await listen(t, (response) => response.writeHead(503).end());
  await assert.rejects(send(agent.url, { attempts: 2 }), { name: "SendError", code: "unavailable" });
  assert.equal(agent.seen.length, 2);
});

test("an agent's own error is the SDK's to report, but a result needs the echo", async (t) => {
  const failing = await listen(t, (response, seen) => response.end(rpc(seen, { error: { code: -32001, message: "no such task" } })));
  await assert.rejects(send(failing.url), /no such task/);
  const silent = await listen(t, (response, seen) => response.end(rpc(seen, { result: { message } })));
  await assert.rejects(send(silent.url), { code: "no_echo" });
});

test("a stream's events arrive while it is still open", async (t) => {
  const agent = await listen(t, (response, seen) => {
    response.writeHead(200, { "A2A-Extensions": uri, "content-type": "text/event-stream" });
    response.write(`: waiting\r\n\r\ndata: ${rpc(seen, { result: { message } })}\r\n\r\n`);
  });
  const stream = (await clientOf(agent.url)).sendMessageStream(request);
  assert.equal((await stream.next()).value?.payload?.$case, "message");
});

test("a card that asks for too much gets no envelope, and no issuer hears of it", async (t) => {
  const [agent, ours, other] = await Promise.all([listen(t, echo), listen(t, echo), listen(t, echo)]);
  const issuer = remoteIssuer({ url: ours.url, token: "secret" });
  const cases: [object, Partial<SenderOptions>?][] = [
    [{ recipient: `${other.url}/a2a` }],
    [{ recipient: `${agent.url}@victim.test` }],
    [{ recipient: agent.url.replace("http", "https") }],
    [{ recipient: "did:key:victim" }],
    [{ recipient: "did:key:victim" }, { pins: { [other.url]: "did:key:victim" } }],
    [{}, { pins: { [agent.url]: "did:key:expected" } }],
    [{ acquisition: other.url }],
    [{ purposes: ["refund"] }],
    [{ metadata_key: "dataTaint" }],
  ];
  for (const [params, options] of cases) {
    await assert.rejects(send(agent.url, { issuer, ...options }, params), { code: "untrusted_card" }, JSON.stringify(params));
  }
  assert.deepEqual([agent.seen, ours.seen, other.seen], [[], [], []]);

  await send(agent.url, { pins: { [agent.url]: "did:key:expected" }, otherIssuers: [other.url] }, { recipient: "did:key:expected", acquisition: other.url });
  assert.deepEqual([agent.seen.length, other.seen.length], [1, 0]);
});

test("agents that share a host cannot pass for each other", async (t) => {
  const { url } = await listen(t, echo);
  for (const rest of [undefined, "agent://rest"]) {
    const pins = { [`${url}/a/`]: "agent://a", [`${url}/b`]: "agent://b", ...(rest && { [url]: rest }) };
    for (const [path, want] of Object.entries({ "/a": "agent://a", "/b": "agent://b", "/c": rest, "/a/../c": rest })) {
      for (const recipient of ["agent://a", "agent://b", "agent://rest", `${url}/b`, ""]) {
        const sent = send(url + path, { pins }, { recipient });
        await (recipient === want ? sent : assert.rejects(sent, { code: "untrusted_card" }, `${path} named ${recipient}`));
      }
    }
  }
});

test("neither an envelope nor a credential follows a redirect", async (t) => {
  const elsewhere = await listen(t, echo);
  const redirecting = await listen(t, (response, { request }) => {
    if (request.method === "GET") response.end(`{"protocol": "a2a-envelope-issuer/v1"}`);
    else response.writeHead(307, { Location: elsewhere.url }).end();
  });
  await assert.rejects(send(redirecting.url), { code: "redirected" });
  await assert.rejects(send(elsewhere.url, { issuer: remoteIssuer({ url: redirecting.url, token: "secret" }) }), { code: "no_envelope", message: /307/ });
  assert.deepEqual(elsewhere.seen, []);
});
