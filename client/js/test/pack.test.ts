import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempDisposableSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";

const program = `
import { generateKeyPairSync } from "node:crypto";
import { Ledger, localIssuer, type EnvelopeRequest } from "@replay-ledger/client";

new Ledger({ token: "t" }).close();
const key = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
const request: EnvelopeRequest = { profile: "jws", contextProtocol: "c", recipient: "r", purpose: "p", messageId: "m", payloadDigest: "sha256:00" };
console.log(await localIssuer({ key, caller: "me" }).issue(request));
`;

test("the tarball installs, compiles and runs in an empty project", () => {
  using dir = mkdtempDisposableSync(join(tmpdir(), "ledger-js-"));
  const project = dir.path;
  const run = (cwd: string, command: string, ...args: string[]) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });
  run(".", "npm", "pack", "--pack-destination", project);
  const [tarball = ""] = readdirSync(project);
  writeFileSync(join(project, "package.json"), `{"type": "module"}`);
  writeFileSync(join(project, "main.ts"), program);
  run(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", `./${tarball}`);
  const types = ["--typeRoots", resolve("node_modules/@types"), "--types", "node"];
  run(project, resolve("node_modules/.bin/tsc"), "--strict", "--module", "nodenext", "--lib", "es2025", ...types, "main.ts");
  assert.match(run(project, process.execPath, "main.js"), /^[\w-]+\.[\w-]+\.[\w-]+\n$/);
});

test("the lock file names no registry", () => {
  assert.doesNotMatch(readFileSync("package-lock.json", "utf8"), /"resolved"/);
});
