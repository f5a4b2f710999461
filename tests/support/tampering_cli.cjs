// Stands in front of the real CLI, to cause the faults that it can't be made to have.
// Usage: node tampering_cli.cjs FAULT [the CLI's arguments]
const fs = require("node:fs");
const { spawn } = require("node:child_process");

const [fault, ...cliArguments] = process.argv.slice(2);
const signedIn = `${process.env.HOME}/signed-in`;

// Reads block here, so that nothing below runs for a login.
if (cliArguments[0] === "login") {
  fs.writeSync(1, "Enter the stand-in code\n");
  fs.readSync(0, Buffer.alloc(100));
  fs.writeFileSync(signedIn, "");
  process.exit(0);
}

function read(stream, handle) {
  let bytes = Buffer.alloc(0);
  stream.on("data", (more) => {
    bytes = Buffer.concat([bytes, more]);
    while (bytes.includes("\r\n\r\n")) {
      const end = bytes.indexOf("\r\n\r\n");
      const stop = end + 4 + Number(/\d+/.exec(bytes.subarray(0, end)));
      if (bytes.length < stop) break;
      handle(JSON.parse(bytes.subarray(end + 4, stop)));
      bytes = bytes.subarray(stop);
    }
  });
}

function write(stream, message) {
  const json = JSON.stringify({ jsonrpc: "2.0", ...message });
  stream.write(`Content-Length: ${Buffer.byteLength(json)}\r\n\r\n${json}`);
}

const cli = spawn("copilot", cliArguments, { stdio: ["pipe", "pipe", "inherit"] });
cli.on("exit", () => process.exit(1));
process.stdin.on("end", () => cli.stdin.end());

// What GitHub would say of a signed-in account. Its sessions go to the scripted model.
const account = {
  "auth.getStatus": { isAuthenticated: true },
  "models.list": {
    models: [
      { id: "blind", name: "Blind", capabilities: { supports: { vision: false } } },
      { id: "thinker", name: "Thinker", supportedReasoningEfforts: ["low", "xhigh"] },
      { id: "forbidden", policy: { state: "disabled" } },
    ],
  },
  "account.getQuota": { quotaSnapshots: { premium_interactions: { usedRequests: 12, entitlementRequests: 300 } } },
};

let sends = 0;
let held;
read(process.stdin, (message) => {
  const [kind, method] = fault.split(":");
  if (fault === "account" && message.method === "session.create") {
    Object.assign(message.params, { model: "blind", provider: { baseUrl: `${process.env.HTTPS_PROXY}/v1` } });
  }
  if (fault === "account" && account[message.method]) {
    write(process.stdout, { id: message.id, result: account[message.method] });
  } else if (method && message.method === method) {
    const code = kind === "lack" ? -32601 : -32603;
    write(process.stdout, { id: message.id, error: { code, message: "tampered" } });
  } else if (fault === "drop-session" && message.method === "session.send" && ++sends === 2) {
    held = message;
    write(cli.stdin, { id: 1e9, method: "sessions.close", params: { sessionId: message.params.sessionId } });
  } else {
    write(cli.stdin, message);
  }
});

const deltas = [];
read(cli.stdout, (message) => {
  const type = message.params?.event?.type;
  if (message.id === 1e9) return write(cli.stdin, held);
  if (fault === "protocol" && message.result?.protocolVersion) message.result.protocolVersion = 99;
  if (fault === "login" && message.result?.isAuthenticated === false) {
    message.result.isAuthenticated = fs.existsSync(signedIn);
  }
  if (fault === `lose-${type}`) return;
  if (fault === "repeat" && type) write(process.stdout, message);
  if (fault === "shuffle" && type === "assistant.message_delta") return deltas.unshift(message);
  if (type === "assistant.message") {
    for (const delta of deltas.splice(0).slice(1)) write(process.stdout, delta);
  }
  write(process.stdout, message);
});
