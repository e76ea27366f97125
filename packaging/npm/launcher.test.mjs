// The launcher, in front of a shell that stands in for the binary and can be made to end in any way.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { URL } from "node:url";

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
  copyFileSync(new URL("launcher.mjs", import.meta.url), join(folder, "launcher.mjs"));
  return join(folder, "launcher.mjs");
}

test("arguments, input, output and the exit status pass through", (context) => {
  const words = [install(context, "/bin/sh"), "-c", 'cat; echo "$0"; exit 7', "a $b"];
  const { status, stdout } = spawnSync(process.execPath, words, { input: "in ", encoding: "utf8" });
  assert.deepEqual([status, stdout], [7, "in a $b\n"]);
});

test("a signal that ends the binary ends the launcher", (context) => {
  for (const name of ["TERM", "KILL"]) {
    const { signal } = spawnSync(process.execPath, [install(context, "/bin/sh"), "-c", `kill -${name} $$`]);
    assert.equal(signal, `SIG${name}`);
  }
});

for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  test(`${signal} reaches the binary, which decides how to end`, { timeout: 60_000 }, async (context) => {
    const script = `trap 'exit 9' ${signal.slice(3)}; echo ready; for _ in $(seq 600); do sleep 0.1; done`;
    const launcher = spawn(process.execPath, [install(context, "/bin/sh"), "-c", script]);
    await once(launcher.stdout, "data");
    launcher.kill(signal);
    assert.deepEqual(await once(launcher, "exit"), [9, null]);
  });
}

test("a missing platform package is named", (context) => {
  const { status, stderr } = spawnSync(process.execPath, [install(context, null)], { encoding: "utf8" });
  assert.equal(status, 2);
  assert.match(stderr, new RegExp(`codex-link-${process.platform}-${process.arch}`));
});
