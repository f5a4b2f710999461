#!/usr/bin/env node
// Stands where `copilot --server --stdio` would, and leads to the real CLI that many tests share.
const { spawnSync } = require("node:child_process");
const { connect } = require("node:net");

if (process.argv.includes("--server")) {
  const socket = connect({ host: "127.0.0.1", port: process.env.SHARED_CLI_PORT, noDelay: true });
  process.stdin.pipe(socket).pipe(process.stdout);
  socket.on("close", () => process.exit());
} else {
  process.exit(spawnSync("copilot", process.argv.slice(2), { stdio: "inherit" }).status);
}
