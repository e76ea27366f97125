// The launcher, in front of a shell that stands in for the binary and can be made to end in any way.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { test } from "node:test";

/**
 * @param {import("node:test").TestContext} context
 * @param {string | null} binary
 * @returns {string} The installed launcher.
 */
function install(context, binary) {
  const folder = mkdtempSync(join(tmpdir(), "codex-link-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const platform = join(folder, "node_modules", `codex-link-${process.platform}-${process.arch}`);
  mkdirSync(platform, { recursive: true });
  if (binary) symlinkSync(binary, join(platform, "codex-link"));
  copyFileSync(join(import.meta.dirname, "launcher.mjs"), join(folder, "launcher.mjs"));
  return join(folder, "launcher.mjs");
}

test("arguments, input, output and the exit status pass through", (context) => {
  const words = [install(context, "/bin/sh"), "-c", 'cat; echo "$0"; exit 7', "a $b"];
  const { status, stdout } = spawnSync(process.execPath, words, { input: "in ", encoding: "utf8" });
  assert.deepEqual([status, stdout], [7, "in a $b\n"]);
});

test("the binary takes the launcher's place, and so gets its signals", (context) => {
  const words = [install(context, "/bin/sh"), "-c", "echo $$; kill -TERM $$"];
  const { pid, signal, stdout, stderr } = spawnSync(process.execPath, words, { encoding: "utf8" });
  assert.deepEqual([stdout, stderr, signal], [`${pid}\n`, "", "SIGTERM"]);
});

test("a binary that cannot run is named", (context) => {
  const launcher = install(context, join(import.meta.dirname, "package.json"));
  const { status, stderr } = spawnSync(process.execPath, [launcher], { encoding: "utf8" });
  assert.equal(status, 2);
  assert.match(stderr, /^error: .*EACCES.*package\.json/);
});

test("a missing platform package is named", (context) => {
  const { status, stderr } = spawnSync(process.execPath, [install(context, null)], { encoding: "utf8" });
  assert.equal(status, 2);
  assert.match(stderr, new RegExp(`codex-link-${process.platform}-${process.arch}`));
});
