#!/usr/bin/env node
// Runs the binary from this platform's package, and ends as it does.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";
import process from "node:process";
import { isatty } from "node:tty";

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

/**
 * A terminal sends Ctrl-C to the binary as well, and a second one would cut a graceful shutdown short.
 * @param {NodeJS.Signals} signal
 */
function forward(signal) {
  if (signal !== "SIGINT" || !(isWindows || isatty(0))) child.kill(signal);
}

/** @type {NodeJS.Signals[]} */
const signals = isWindows ? ["SIGINT", "SIGTERM"] : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
for (const signal of signals) process.on(signal, forward);

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(error.message));
child.on("exit", (status, signal) => {
  // The number stands in for a signal that Node ignores.
  process.exitCode = signal ? 128 + constants.signals[signal] : (status ?? COULD_NOT_RUN);
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
