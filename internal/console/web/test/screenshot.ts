// Takes docs/images/console.png from the link that "ledgerd demo" prints.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { launch } from "./browser.ts";
import { printed, program } from "./ledger.ts";

const demo = spawn(program("ledgerd"), ["demo"], { stdio: ["pipe", "pipe", "inherit"] });
const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, deviceScaleFactor: 1.5 });
  await page.goto(await printed(demo.stdout, /(http:\S+#token=\S+)/));
  await page.getByRole("group", { name: "Lineage graph" }).waitFor();
  const findings = await page.locator(".findings").boundingBox();
  await page.screenshot({
    path: join(import.meta.dirname, "../../../../docs/images/console.png"),
    fullPage: true,
    clip: { x: 0, y: 0, width: 1280, height: (findings?.y ?? 0) + (findings?.height ?? 0) + 13 },
  });
} finally {
  demo.kill("SIGINT");
  await browser.close();
}
