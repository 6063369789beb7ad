// Chromium, and pages that fail their test if the console breaks one of its standing promises.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { TestContext } from "node:test";
import { chromium, type Browser, type BrowserContextOptions, type Locator, type Page } from "playwright-core";

/** Starts the browser that CHROMIUM names, or else the first one on PATH. */
export function launch(): Promise<Browser> {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("no chromium on PATH: install it, or set CHROMIUM to its path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Opens url. The test fails on a script error, a dialog, or a request that leaves the origin. */
export async function visit(
  t: TestContext,
  browser: Browser,
  url: string,
  options: BrowserContextOptions = {},
): Promise<Page> {
  const page = await browser.newPage(options);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on("console", (message) => {
    if (/Content Security Policy/i.test(message.text())) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) faults.push(`a request for ${request.url()}`);
  });
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/** Waits until the element has all of these texts, and says what it had if it never does. */
export async function shows(element: Locator, ...texts: (string | RegExp)[]): Promise<void> {
  try {
    await texts
      .reduce((narrowed, hasText) => narrowed.filter({ hasText }), element)
      .first()
      .waitFor();
  } catch {
    assert.fail(`${element.toString()} lacks ${texts.join(" or ")}: ${(await element.allTextContents()).join(" | ")}`);
  }
}
