import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { configFromEnv, Ledger, localIssuer, remoteIssuer } from "../src/index.ts";
import { listen } from "./listen.ts";

test("a token file and an address list are read as people save them", async (t) => {
  using dir = mkdtempDisposableSync(join(tmpdir(), "ledger-js-"));
  writeFileSync(join(dir.path, "token"), "\uFEFFsecret\r\n\r\n");
  const { url, seen } = await listen(t, (response) => response.end(`{"recipient": "r"}`));
  await new Ledger(configFromEnv({ LEDGER_ADDR: ` ${url}/ ,`, LEDGER_TOKEN_FILE: join(dir.path, "token") })).policy("r");
  assert.deepEqual(
    seen.map(({ request }) => [request.url, request.headers.authorization]),
    [["/ledger.v1.LedgerService/GetPolicy", "Bearer secret"]],
  );
});

test("a configuration that cannot work, or would leak, is refused before any connection", () => {
  assert.throws(() => configFromEnv({}), /LEDGER_TOKEN/);
  assert.throws(() => new Ledger({ token: "two\nlines" }), /several lines/);
  assert.throws(() => new Ledger({ token: "t", addresses: ["ledger.test:7420"] }), /not a URL/);
  assert.throws(() => new Ledger({ token: "t", addresses: ["http://127.ledger.test"] }), /in the clear/);
  assert.throws(() => remoteIssuer({ token: "t", url: "http://issuer.test" }), /in the clear/);
});

test("a key file is read as people save it, and a damaged one is never quoted", () => {
  const key = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  const text = JSON.stringify(key);
  assert.equal(localIssuer({ key: `\uFEFF${text}\r\n`, caller: "c" }).id, localIssuer({ key, caller: "c" }).id);
  for (const bad of [text.slice(0, -1), { ...key, d: undefined }]) {
    assert.throws(() => localIssuer({ key: bad, caller: "c" }), { message: "the key must be a private JWK on Ed25519 or P-256" });
  }
});
