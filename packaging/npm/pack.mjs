// Packs the launcher, and a package with the binary for the platform that this runs on.
// Usage: node pack.mjs BINARY OUTPUT_FOLDER

import { execFileSync, execSync } from "node:child_process";
import { copyFileSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import process from "node:process";

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64", "win32-x64", "win32-arm64"];

const [binary, output] = process.argv.slice(2).map((path) => resolve(path));
if (!binary || !output) throw new Error("usage: node pack.mjs BINARY OUTPUT_FOLDER");
const version = execFileSync(binary, ["--version"], { encoding: "utf8" }).trim().split(" ")[1];

/** @param {string} path */
const near = (path) => join(import.meta.dirname, path);

/**
 * @param {Record<string, unknown>} manifest
 * @param {string} file The package's one file, besides the licence.
 * @param {string} destination
 */
function pack(manifest, file, destination) {
  using folder = mkdtempDisposableSync(join(destination, "package-"));
  for (const path of [file, near("../../LICENSE")]) copyFileSync(path, join(folder.path, basename(path)));
  const complete = { ...manifest, version, license: "Apache-2.0" };
  writeFileSync(join(folder.path, "package.json"), JSON.stringify(complete, null, 2));
  // Through a shell, since npm is a `.cmd` file on Windows.
  execSync("npm pack --silent --pack-destination ..", { cwd: folder.path, stdio: "inherit" });
}

const names = PLATFORMS.map((platform) => `codex-link-${platform}`);
pack(
  {
    name: "codex-link",
    description: "Codex as an MCP server, and a checker and guard for the MCP servers that Codex uses",
    bin: { "codex-link": "launcher.mjs" },
    engines: { node: ">=26" },
    // npm never fetches an optional peer. It would fetch an optional dependency, from whoever owns the name.
    peerDependencies: Object.fromEntries(names.map((name) => [name, version])),
    peerDependenciesMeta: Object.fromEntries(names.map((name) => [name, { optional: true }])),
  },
  near("launcher.mjs"),
  output,
);
pack(
  {
    name: `codex-link-${process.platform}-${process.arch}`,
    description: `The codex-link binary for ${process.platform} on ${process.arch}`,
    os: [process.platform],
    cpu: [process.arch],
  },
  binary,
  output,
);
