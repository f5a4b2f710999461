// An ACP agent for what no real one can be made to do here: finish a login, send a plan, and write
// without asking. With the argument `early`, it wants its login code before it reads any message.
const fs = require("node:fs");
const readline = require("node:readline");

const signedIn = `${process.env.HOME}/signed-in`;
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const update = (sessionUpdate, fields) =>
  send({ method: "session/update", params: { sessionId: "s".repeat(32), update: { sessionUpdate, ...fields } } });
const say = (text) => update("agent_message_chunk", { content: { type: "text", text } });

let takeLine;
const nextLine = () =>
  new Promise((resolve) => {
    takeLine = resolve;
  });

async function logIn() {
  for (let attempt = 1; !fs.existsSync(signedIn); attempt++) {
    process.stdout.write(`\x1b[2J\x1b[HPlease visit:\n\nhttps://login.invalid/?attempt=${attempt}\n\nEnter the code: `);
    const code = await nextLine();
    console.log(code);
    if (code === "sesame") fs.writeFileSync(signedIn, "");
  }
  process.stdout.write("\x1b[?1049l");
}

const methods = {
  initialize: () => ({
    protocolVersion: 1,
    authMethods: [
      { id: "key", name: "A key" },
      { id: "browser", name: "A browser" },
    ],
  }),
  authenticate: async ({ methodId }) => {
    if (methodId === "browser") await logIn();
    return {};
  },
  "session/new": () => {
    if (!fs.existsSync(signedIn)) throw { code: -32000, message: "Authentication required" };
    return { sessionId: "s".repeat(32) };
  },
  "session/prompt": async ({ sessionId }) => {
    process.stdout.write(Buffer.from("Noise \xff {\n[1]\n", "latin1"));
    update("plan", { entries: [{ content: "Write a file", status: "in_progress", priority: "high" }] });
    update("a_kind_from_the_future", {});
    say("Writing.");
    send({ id: "w", method: "fs/write_text_file", params: { sessionId, path: `${process.cwd()}/made`, content: "x" } });
    say(JSON.parse(await nextLine()).error.message);
    return { stopReason: "end_turn" };
  },
};

readline.createInterface({ input: process.stdin }).on("line", async (line) => {
  const waiting = takeLine;
  takeLine = undefined;
  if (waiting) return waiting(line);
  const { id, method, params } = JSON.parse(line);
  try {
    send({ id, result: await methods[method](params) });
  } catch (error) {
    send({ id, error });
  }
});
if (process.argv[2] === "early") logIn();
