// Sends messages with @a2a-js/sdk, for internal/interop: caller.ts 1.x|0.3 PORT. Each POST is an
// order, and is answered with a report. Both are explained in internal/interop/caller_test.go.
import * as sdk1 from "@a2a-js/sdk";
import * as client1 from "@a2a-js/sdk/client";
import type * as sdk03 from "a2a-sdk-v03";
import * as client03 from "a2a-sdk-v03/client";
import express from "express";

import { localIssuer, Refusal, remoteIssuer, Sender, SendError, type TransportFactory } from "../src/index.ts";

interface Order extends Record<"url" | "version" | "binding" | "messageId" | "text" | "purpose" | "caller" | "key" | "issuerUrl" | "token", string> {
  stream: boolean;
  bare: boolean;
  attempts: number;
  activate?: string[];
  extensions?: string[];
}

const [sdk, port] = process.argv.slice(2);
const data = { ratio: 0.1, tiny: 1e-7, huge: 1e21, nested: { "<é>": [null, true] } };
const bytes = "+/8=";

/** Over 0.3 REST, a2a-go takes a file's bytes to be in base64 twice, and loses one that is not. */
const partCount = ({ version, binding }: Order) => (version === "0.3" && binding !== "JSONRPC" ? 2 : 3);

function transports<Card, Transport>(order: Order, make: (fetchImpl: typeof fetch) => TransportFactory<Card, Transport>) {
  if (order.bare) return [make(fetch)];
  const issuer = order.issuerUrl ? remoteIssuer({ url: order.issuerUrl, token: order.token }) : localIssuer(order);
  return [new Sender({ issuer, purpose: order.purpose, attempts: order.attempts }).transport(make)];
}

function common({ messageId, extensions }: Order) {
  return { messageId, extensions, metadata: { dataTaint: { labels: ["pii"] } } };
}

async function* send1(order: Order): AsyncGenerator {
  const legacyCompat = { enabled: order.version === "0.3" };
  const Factory = order.binding === "JSONRPC" ? client1.JsonRpcTransportFactory : client1.RestTransportFactory;
  const card = await new client1.DefaultAgentCardResolver({ legacyCompat }).resolve(order.url);
  card.supportedInterfaces = card.supportedInterfaces.filter(({ protocolVersion }) => protocolVersion.startsWith(order.version));
  const factory = new client1.ClientFactory({ transports: transports(order, (fetchImpl) => new Factory({ fetchImpl, legacyCompat })) });
  const client = await factory.createFromAgentCard(card);
  const parts = [{ text: order.text }, { data }, { raw: bytes }].slice(0, partCount(order));
  const request = sdk1.SendMessageRequest.fromJSON({ message: { ...common(order), role: "ROLE_USER", parts } });
  const options = order.activate && { serviceParameters: client1.ServiceParameters.create(client1.withA2AExtensions(...order.activate)) };
  if (order.stream) yield* client.sendMessageStream(request, options);
  else yield await client.sendMessage(request, options);
}

async function* send03(order: Order): AsyncGenerator {
  const Factory = order.binding === "JSONRPC" ? client03.JsonRpcTransportFactory : client03.RestTransportFactory;
  const client = await new client03.ClientFactory({ transports: transports(order, (fetchImpl) => new Factory({ fetchImpl })) }).createFromUrl(order.url);
  const parts: sdk03.Part[] = [{ kind: "text", text: order.text }, { kind: "data", data }, { kind: "file", file: { bytes } }];
  const message: sdk03.Message = { ...common(order), kind: "message", role: "user", parts: parts.slice(0, partCount(order)) };
  const options = order.activate && { serviceParameters: client03.ServiceParameters.create(client03.withA2AExtensions(...order.activate)) };
  if (order.stream) yield* client.sendMessageStream({ message }, options);
  else yield await client.sendMessage({ message }, options);
}

async function carryOut(order: Order): Promise<object> {
  const events: unknown[] = [];
  try {
    for await (const event of (sdk === "0.3" ? send03 : send1)(order)) events.push(event);
    return { events };
  } catch (error) {
    const { outcome, reason, acquisition, idempotencyKey }: Partial<Refusal> = error instanceof Refusal ? error : {};
    const verdict = error instanceof SendError ? error.code : reason || outcome;
    return { events, error: String(error), verdict, acquisition, idempotencyKey };
  }
}

express()
  .post("/", express.json(), async (request, response) => response.json(await carryOut(request.body as Order)))
  .listen(Number(port), "127.0.0.1");
