// The console in Chromium, against a real ledgerd.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test, type TestContext } from "node:test";
import type { BrowserContextOptions, Page } from "playwright-core";
import type { RecordPage } from "../src/messages.ts";
import { launch, shows, visit } from "./browser.ts";
import { issuer, Ledger, program, recipient } from "./ledger.ts";

const ledgerd = program("ledgerd");
const ledger = await Ledger.start(ledgerd);
const browser = await launch();
after(() => Promise.all([browser.close(), ledger.stop()]));
const token = await ledger.token("auditor");

const pay = ledger.signed("payment");
await pay();
await pay();
const beforeFlag = await ledger.derive([
  { id: "email", labels: ["untrusted"] },
  { id: "customers", labels: ["pii"] },
  { id: "summary", parents: ["email"] },
  { id: "totals", parents: ["customers"], declassify: ["pii"], reason: "only sums" },
  { id: "payment", parents: ["summary", "totals", "never-recorded"] },
  { id: "receipt", parents: ["payment"] },
  { id: "spotless" },
]);
await ledger.flag("email", "phishing", "reported");

function open(t: TestContext, fragment: Record<string, string>, options?: BrowserContextOptions): Promise<Page> {
  return visit(t, browser, `${ledger.url}/#${new URLSearchParams({ token, ...fragment }).toString()}`, options);
}

const verdict = (page: Page) => page.getByRole("region", { name: "Verdict" });
const labels = (page: Page) => page.getByRole("region", { name: "Effective labels" });
const graph = (page: Page) => page.getByRole("group", { name: "Lineage graph" });
const box = (page: Page, id: string) => graph(page).locator(".box", { has: page.getByText(id, { exact: true }) });
const rows = (page: Page, name: string) => page.getByRole("table", { name }).locator("tbody tr");
const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const heading = (page: Page) => page.getByRole("heading", { level: 1 });

async function search(page: Page, id: string): Promise<void> {
  await page.getByLabel("Message id").fill(id);
  await page.keyboard.press("Enter");
  await shows(heading(page), id.trim());
}

/** Reports the time from the start of navigation until the graph has been painted. */
async function reportTime(t: TestContext, page: Page): Promise<void> {
  const ms = await page.evaluate(async () => {
    do await new Promise(requestAnimationFrame);
    while (!document.querySelector(".box"));
    await new Promise(requestAnimationFrame);
    return performance.now();
  });
  t.diagnostic(`shown after ${Math.round(ms)} ms`);
}

test("a link with a token opens its message, and the token leaves the address and the history", async (t) => {
  const page = await open(t, { message: "payment" }, { permissions: ["clipboard-read", "clipboard-write"] });
  await reportTime(t, page);
  const shared = `${ledger.url}/#message=payment`;
  assert.equal(page.url(), shared);
  await button(page, "Copy link").click();
  await shows(page.getByRole("status"), "Link copied");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), shared);

  await page.goto(`${ledger.url}/#message=email&token=${token}`);
  await shows(heading(page), "email");
  const { entries } = await (await page.context().newCDPSession(page)).send("Page.getNavigationHistory");
  assert.deepEqual(entries.map(({ url }) => url).slice(1), [shared, `${ledger.url}/#message=email`]);
  assert.ok(!(await page.content()).includes(token));
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
});

test("signing in keeps the shared view, and a refused or revoked token says why", async (t) => {
  const page = await visit(t, browser, `${ledger.url}/#message=payment`);
  const signIn = async (secret: string) => {
    await page.getByLabel("token").fill(secret);
    await page.keyboard.press("Enter");
  };
  for (const [secret, why] of [
    ["wrong", "not one of this ledger's"],
    ["“quoted”", "ASCII"],
    [await ledger.token("shop", "receiver"), "needs the auditor role"],
  ] as const) {
    await signIn(secret);
    await shows(page.getByRole("alert"), why);
  }
  await signIn(` ${await ledger.token("leaver")} `);
  await shows(verdict(page), "Authorized");
  await ledger.call("AdminService/RevokeToken", { name: "leaver" });
  await page.reload();
  await shows(page.getByRole("alert"), "revoked");

  await signIn(token);
  await button(page, "Sign out").click();
  await shows(heading(page), "Sign in");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a message shows its verdict, labels and marked lineage, and each hop opens", async (t) => {
  const page = await open(t, {});
  await search(page, "payment");
  await shows(verdict(page), "Authorized", "agent://buyer", issuer, /Purposepay/, "1 refusal on record: replayed");
  await shows(labels(page), "incomplete", "phishing", "untrusted");
  await shows(page.getByRole("region", { name: "Dropped labels" }), /untrusted was dropped by .* email and summary/);
  await shows(graph(page).locator(".loss.dropped"), "untrusted");
  await shows(graph(page).locator(".loss.declassified"), "pii");
  await shows(box(page, "never-recorded"), "unknown");

  const top = async (id: string) => (await box(page, id).boundingBox())?.y ?? NaN;
  assert.ok((await top("summary")) < (await top("payment")) && (await top("payment")) < (await top("receipt")));
  const paths = await graph(page)
    .locator(".arrow")
    .evaluateAll((all) => all.map((path) => path.getAttribute("d")));
  for (const path of paths) {
    const [from = NaN, to = NaN] =
      /,([\d.]+)L[\d.]+,([\d.]+)$/
        .exec(path ?? "")
        ?.slice(1)
        .map(Number) ?? [];
    assert.ok(from < to, `an arrow's head does not point down: ${String(path)}`);
  }
  await box(page, "totals").click();
  await shows(rows(page, "Records"), "declassified pii", "only sums");
});

test("only a known, complete and unambiguous subject is called free of labels", async (t) => {
  await ledger.derive([{ id: "orphan", parents: ["lost"] }]);
  await ledger.signed("twin")();
  await ledger.signed("twin", { caller: "agent://other" })();
  await ledger.signed("misused", { purpose: "refund" })();
  const page = await open(t, { message: "spotless" });
  await shows(labels(page), "no labels");
  for (const [id, doubt, said] of [
    ["nobody", "unknown", /Unknown/],
    [" spotless ", "unknown", /Unknown/],
    ["misused", "unknown", /Refused.*wrong_purpose/],
    ["orphan", "incomplete", /No envelope/],
    ["twin", "ambiguous", /2 envelopes.*agent:\/\/buyer.*agent:\/\/other/],
  ] as const) {
    await search(page, id);
    await shows(verdict(page), said);
    await shows(labels(page), doubt);
    await shows(page.getByRole("note"), `This answer is ${doubt}`);
    await shows(graph(page).locator("[aria-current]"), doubt);
    assert.equal(await page.locator(".clean").count(), 0, id);
  }
});

test("tasks and artifacts are found by their own ids", async (t) => {
  const subject = { taskId: "t-1", artifactId: "report" };
  await ledger.call("LedgerService/Record", {
    agent: recipient,
    subject,
    parents: [{ taskId: "t-1" }],
    labels: ["draft"],
  });
  const page = await open(t, {});
  await page.getByLabel("Kind of subject").selectOption("artifact");
  await page.getByLabel("Task id").fill("t-1");
  await page.getByLabel("Artifact id").fill("report");
  await page.keyboard.press("Enter");
  await shows(labels(page), "draft");
  await graph(page).locator(".unknown").click();
  await page.waitForURL(`${ledger.url}/#task=t-1`);
});

test("the past is shown by position, by time and by slider, and links stay in it", async (t) => {
  const page = await open(t, { message: "payment", position: beforeFlag });
  await shows(labels(page), /incompleteuntrusted$/);
  await box(page, "email").click();
  await page.waitForURL(`${ledger.url}/#message=email&position=${beforeFlag}`);
  await shows(labels(page), /labelsuntrusted$/);

  await page.getByRole("slider").press("ArrowRight");
  await shows(labels(page), "phishing");
  await page.getByLabel("As of").fill("2020-01-01 00:00");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("status"), "before the first record");
  await shows(graph(page), "unknown");

  const { records } = await ledger.call<RecordPage>("LedgerService/ListRecords", { fromPosition: beforeFlag });
  await page.getByLabel("As of").fill(records[0]?.time ?? "");
  await page.keyboard.press("Enter");
  await shows(labels(page), /labelsuntrusted$/);
  await page.getByRole("link", { name: "Back to now" }).click();
  await shows(labels(page), "phishing");
});

test("the downloaded bundle verifies offline", async (t) => {
  const page = await open(t, { message: "payment" });
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download proof bundle").click()]);
  assert.equal(download.suggestedFilename(), "bundle-payment.jsonl");
  const { verifierKey } = await ledger.call<{ verifierKey: string }>("LedgerService/GetCheckpoint", {});
  const said = execFileSync(program("ledgerctl"), ["audit", "verify", "--key", verifierKey, await download.path()]);
  assert.match(said.toString(), /payment/);

  await search(page, "nobody");
  await button(page, "Download proof bundle").click();
  await shows(page.getByRole("status"), "cannot prove an absence");
});

test("hostile ids, labels and reasons stay text, and fit a narrow window", async (t) => {
  const markup = `<img src=x onerror=alert(1)>"'</script>`;
  const ids = [
    markup,
    "javascript:alert(1)",
    "a&token=x#%zz+b",
    "__proto__",
    "x".repeat(1024),
    "exe\u202Etxt.\n\u200B",
  ];
  await ledger.derive([...ids.map((id) => ({ id, labels: [markup] })), { id: "victim", parents: ids }]);
  await ledger.flag("victim", "no labels", markup);
  await ledger.signed("victim", { caller: markup })();
  const page = await open(t, { message: "victim" }, { viewport: { width: 360, height: 700 } });
  const check = async () => {
    assert.equal(await page.locator("main img, main script, main .clean, main a:not([href^='#'])").count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), page.url());
  };
  await shows(verdict(page), markup);
  await shows(rows(page, "Records"), `reason ${markup}`);
  for (const id of ids) {
    const spelt = id.replace("\u202E", "U+202E").replace("\n\u200B", "U+000AU+200B");
    await graph(page)
      .getByRole("link")
      .filter({ has: page.locator(".id", { hasText: spelt }) })
      .click();
    await shows(heading(page), spelt);
    await shows(verdict(page), "No envelope");
    await graph(page).waitFor();
    await check();
    await page.goBack();
    await shows(heading(page), "victim");
  }
  for (const [name, table] of [
    ["Log", "Records"],
    ["Cluster", "Nodes"],
  ] as const) {
    await page.getByRole("link", { name, exact: true }).click();
    await rows(page, table).first().waitFor();
    await check();
  }
  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML/,
  );
});

test("the keyboard alone searches and walks the graph", async (t) => {
  const page = await open(t, { page: "cluster" });
  await shows(heading(page), "Cluster");
  await page.keyboard.type("/receipt\n");
  await graph(page).waitFor();
  for (const key of ["g", "ArrowUp", "Enter"]) await page.keyboard.press(key);
  await shows(page.locator("h1:focus"), "payment");
});

test("the theme follows the system's", async (t) => {
  const page = await open(t, {}, { colorScheme: "dark" });
  const red = () => page.evaluate(() => parseInt(getComputedStyle(document.documentElement).backgroundColor.slice(4)));
  assert.ok((await red()) < 50);
  await page.emulateMedia({ colorScheme: "light" });
  assert.ok((await red()) > 200);
});

test("a chain of 10,000 is folded around its drop and its origin, and every hop can be reached", async (t) => {
  const hop = (n: number) => ({ id: `hop-${n}`, parents: [`hop-${n - 1}`], labels: n < 5000 ? ["pii"] : [] });
  await ledger.derive(Array.from({ length: 9999 }, (_, n) => hop(n + 1)));
  const page = await open(t, { message: "hop-9999" });
  await reportTime(t, page);
  await shows(page.getByRole("note"), "Drawing 6 of 10,000 subjects");
  await shows(graph(page), "hop-4999", "hop-5000", "dropped pii");
  await shows(box(page, "hop-0"), "unknown");

  await graph(page).getByRole("button", { name: "4,998 more, folded" }).click();
  await shows(page.getByRole("heading"), "4,998 subjects in this fold");
  await page.keyboard.type("hop-1234");
  await rows(page, "Subjects").getByRole("link", { name: "hop-1234" }).click();
  await shows(page.locator(".lineage"), "1,234 sources", "8,765 affected");
});

test("a fan of 10,000 is folded, and the fold does not hide that one is labelled", async (t) => {
  const leaf = (n: number) => ({ id: `leaf-${n}`, parents: ["hub"], labels: n === 7777 ? ["secret"] : [] });
  await ledger.derive([{ id: "hub" }, ...Array.from({ length: 9999 }, (_, n) => leaf(n))]);
  const page = await open(t, { message: "hub" });
  await reportTime(t, page);
  await shows(graph(page).locator(".fold.labelled"), "9,996 more", "1 labelled");
  await button(page, "Last").click();
  await shows(rows(page, "Subjects"), "leaf-9998");
  await page.getByLabel("Show only").selectOption("labelled");
  await shows(rows(page, "Subjects"), "leaf-7777", "secret");
});

test("a mesh of 10,000 is drawn, and says how much it leaves out", async (t) => {
  const cell = (n: number) => ({
    id: `cell-${n}`,
    parents: n === 0 ? [] : [...new Set([n - 1, n >> 1, Math.floor(n / 7)])].map((parent) => `cell-${parent}`),
    labels: n % 1000 === 0 ? ["pii"] : [],
  });
  await ledger.derive(Array.from({ length: 10_000 }, (_, n) => cell(n)));
  const page = await open(t, { message: "cell-5000" });
  await reportTime(t, page);
  await shows(page.getByRole("note"), "of 10,000 subjects");
  await shows(page.locator(".lineage"), "5,000 sources", "4,999 affected", "dropped pii");
});

test("a subject with more records than were read says so, and reads on when asked", async (t) => {
  await ledger.derive(Array.from({ length: 5001 }, () => ({ id: "busy" })));
  await ledger.signed("busy")();
  const page = await open(t, { message: "busy" });
  await shows(verdict(page), "Not read yet");
  await button(page, "Read more").click();
  await shows(verdict(page), "Authorized");
});

test("the log follows new records, pauses, pages back and finds old matches", async (t) => {
  await ledger.derive(Array.from({ length: 150 }, (_, n) => ({ id: `filler-${n}` })));
  const page = await open(t, {});
  const newest = rows(page, "Records").first();
  await shows(newest, "filler-149");
  await page.getByLabel("Caller").fill("half-typed");
  await ledger.derive([{ id: "fresh" }]);
  await shows(newest, "fresh");
  assert.equal(await page.getByLabel("Caller").inputValue(), "half-typed");
  const last = await ledger.derive(Array.from({ length: 300 }, (_, n) => ({ id: `burst-${n}` })));
  await shows(newest, "burst-299");
  const positions = await rows(page, "Records").getByRole("button").allTextContents();
  assert.deepEqual(
    positions,
    Array.from({ length: 100 }, (_, n) => String(Number(last) - n)),
  );

  await button(page, "Pause").click();
  await button(page, "Resume").click();
  await page.getByRole("link", { name: "Older records" }).click();
  await shows(newest, "burst-199");

  await button(page, "Clear").click();
  await shows(newest, "burst-299");
  await page.getByRole("combobox", { name: "Kind", exact: true }).selectOption("flagged");
  await page.getByLabel("Declared label").fill("phishing");
  await page.keyboard.press("Enter");
  await shows(newest, "email", "reported");
  assert.equal(await rows(page, "Records").count(), 1);
  await newest.getByRole("button").click();
  await shows(page.locator("pre"), '"kind":"flagged"');
});

test("the cluster page shows outcomes, capacity and problems, and no health for a node that is gone", async (t) => {
  const doomed = await Ledger.start(ledgerd);
  t.after(doomed.stop);
  const send = doomed.signed("m");
  await send();
  await send();
  const page = await visit(t, browser, `${doomed.url}/#page=cluster&token=${await doomed.token("auditor")}`);
  await shows(rows(page, "Nodes"), "leader", doomed.url);
  await shows(rows(page, "Receivers"), recipient, "1 of 1,000 keys", "1 authorized", "1 replayed");
  await doomed.applyPolicy(1);
  await shows(page.getByRole("alert"), "holds 1 of its 1 keys");
  await doomed.stop();
  await shows(page.getByRole("alert"), "state is unknown");
  assert.equal(await page.getByRole("table").count(), 0);
  await search(page, "m");
  await shows(page.getByRole("alert"), "Nothing is known");
});
