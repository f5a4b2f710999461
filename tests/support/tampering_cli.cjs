// Stands in front of the real CLI, to cause the faults that it can't be made to have.
// Usage: node tampering_cli.cjs FAULT [the CLI's arguments]
const { spawn } = require("node:child_process");

const [fault, ...cliArguments] = process.argv.slice(2);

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

let sends = 0;
let held;
const idles = [];
read(process.stdin, (message) => {
  const [kind, method] = fault.split(":");
  if (method && message.method === method) {
    const code = kind === "lack" ? -32601 : -32603;
    write(process.stdout, { id: message.id, error: { code, message: "tampered" } });
  } else if (fault === "drop-session" && message.method === "session.send" && ++sends === 2) {
    held = message;
    write(cli.stdin, { id: 1e9, method: "sessions.close", params: { sessionId: message.params.sessionId } });
  } else {
    if (message.method === "session.send") for (const idle of idles.splice(0)) write(process.stdout, idle);
    write(cli.stdin, message);
  }
});

const deltas = [];
read(cli.stdout, (message) => {
  const type = message.params?.event?.type;
  if (message.id === 1e9) return write(cli.stdin, held);
  if (fault === "protocol" && message.result?.protocolVersion) message.result.protocolVersion = 99;
  if (fault === `lose-${type}`) return;
  if (fault === "late-idle" && type === "session.idle") return idles.push(message);
  if (fault === "repeat" && type) write(process.stdout, message);
  if (fault === "shuffle" && type === "assistant.message_delta") return deltas.unshift(message);
  if (type === "assistant.message") {
    for (const delta of deltas.splice(0).slice(1)) write(process.stdout, delta);
  }
  write(process.stdout, message);
});
