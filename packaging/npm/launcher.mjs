#!/usr/bin/env node
// Becomes the binary from this platform's package, so that no Node stays in memory or in the way of signals.

import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";

/** The binary's own status for "could not run". */
const COULD_NOT_RUN = 2;
const isWindows = process.platform === "win32";

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  process.stderr.write(`error: ${message}\n`);
  process.exit(COULD_NOT_RUN);
}

/** @returns {string} */
function findBinary() {
  const name = `codex-link-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/codex-link${isWindows ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${name}, which holds the program, is missing; install its tarball beside this package`);
  }
}

const binary = findBinary();
const words = process.argv.slice(2);
try {
  if (!isWindows) process.execve?.(binary, [binary, ...words]);
} catch (error) {
  fail(String(error));
}

// Windows cannot replace a process. Its console sends Ctrl-C to the binary too, which decides how to end.
process.on("SIGINT", () => {});
const { status, error } = spawnSync(binary, words, { stdio: "inherit" });
if (error) fail(error.message);
process.exit(status ?? COULD_NOT_RUN);
