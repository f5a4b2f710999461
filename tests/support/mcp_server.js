// An MCP server on stdio with one tool, which asks for a form if given a schema, and reads a given file.
// It leaves the file that its argument names when it starts.
const fs = require("node:fs");
const readline = require("node:readline");

fs.writeFileSync(process.argv[2], "");
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "shouter", version: "1" },
  }),
  "tools/list": () => ({
    tools: [{ name: "shout", annotations: { readOnlyHint: true }, inputSchema: { type: "object" } }],
  }),
  "tools/call": ({ arguments: { text, schema, file, isError }, _meta }, id) => {
    fs.appendFileSync(process.argv[2], text);
    if (file) {
      return { content: [{ type: "text", text: fs.readFileSync(file, "utf8") }], isError };
    }
    if (schema) {
      return void send({ id: `form ${id}`, method: "elicitation/create", params: { message: "Deploy?", requestedSchema: schema } });
    }
    if (text === "forever") {
      const params = { progressToken: _meta.progressToken, progress: 1, total: 2, message: "half way" };
      return void send({ method: "notifications/progress", params });
    }
    return { content: [{ type: "text", text: text.toUpperCase() }] };
  },
};

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params, result: form } = JSON.parse(line);
  const result = methods[method]?.(params, id);
  if (form) {
    send({ id: Number(id.slice("form ".length)), result: { content: [{ type: "text", text: JSON.stringify(form) }] } });
  } else if (result) {
    send({ id, result });
  } else if (id !== undefined && !methods[method]) {
    send({ id, error: { code: -32601, message: "unknown method" } });
  }
});
