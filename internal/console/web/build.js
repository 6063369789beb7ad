// Builds the files that the Go binary embeds. With --check it writes nothing, and fails if the
// committed files are not what the source builds.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { build } from "esbuild";

const here = import.meta.dirname;
const outdir = join(here, "../static");

const { outputFiles } = await build({
  absWorkingDir: here,
  entryPoints: { console: "src/main.tsx" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2025",
  legalComments: "none",
  banner: { js: "/* Built from internal/console/web. Bundled libraries: see licenses.txt. */" },
  write: false,
});

/** The licence of every package that is not only for development, direct or not. */
function licenses() {
  const { packages } = JSON.parse(readFileSync(join(here, "package-lock.json"), "utf8"));
  const notices = Object.entries(packages)
    .filter(([folder, entry]) => folder !== "" && !entry.dev)
    .map(([folder, entry]) => {
      const title = `${folder.replace("node_modules/", "")} ${entry.version}`;
      const text = readFileSync(join(here, folder, "LICENSE"), "utf8").trim();
      return `${title}\n${"-".repeat(title.length)}\n\n${text}\n`;
    });
  return ["The ledgerd console includes these libraries.\n", ...notices].join("\n");
}

for (const { path, text } of [...outputFiles, { path: join(outdir, "licenses.txt"), text: licenses() }]) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    process.stderr.write(`${path} is out of date: run "npm run build" and commit the result\n`);
    process.exitCode = 1;
  }
}
