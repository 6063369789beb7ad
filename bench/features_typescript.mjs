// A closed loop over the TypeScript client. It reads a typescriptJob, and prints times in nanoseconds.
import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";

import { Ledger } from "@replay-ledger/client";

const { callers, calls, recipient, extensions, messages } = await json(process.stdin);
const ledger = new Ledger();
const since = (start) => Math.round((performance.now() - start) * 1e6);
const call = (i) =>
  messages
    ? ledger.authorize({ recipient, extensions, message: messages[i] })
    : ledger.consume({ recipient, key: randomUUID(), expiresAt: new Date(Date.now() + 3_600_000) });

const latencies = [];
let next = 0;
async function caller() {
  while (next < calls) {
    const start = performance.now();
    await call(next++);
    latencies.push(since(start));
  }
}

const start = performance.now();
await Promise.all(Array.from({ length: callers }, caller));
console.log(JSON.stringify({ elapsed: since(start), latencies }));
