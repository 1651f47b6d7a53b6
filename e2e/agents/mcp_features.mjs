// A server of the revision of 2025-11-25, on the official TypeScript SDK:
// `mcp_features.mjs PACKAGES LEDGER [PORT]`. Its tools are those of mcp_features.py that ask, or are tasks.
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const [packages, ledger, port] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const sdk = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
const { z } = require("zod");
const { ElicitResultSchema, UrlElicitationRequiredError } = sdk("types");
const { InMemoryTaskStore, InMemoryTaskMessageQueue } = sdk("experimental/tasks/stores/in-memory");

const record = (tool, given) =>
  appendFileSync(ledger, JSON.stringify({ tool, pid: process.pid, arguments: given }) + "\n");
const text = (text) => ({ content: [{ type: "text", text }] });
const form = (message, properties, required) => ({
  message,
  requestedSchema: { type: "object", properties, required },
});
const labels = new Map();
const taskStore = new (class extends InMemoryTaskStore {
  async updateTaskStatus(taskId, status, ...rest) {
    await super.updateTaskStatus(taskId, status, ...rest);
    if (status === "cancelled") record("stopped", { label: labels.get(taskId) });
  }
})();
const taskMessageQueue = new InMemoryTaskMessageQueue();
const label = z.string();
const until = z.string().optional();

function build() {
  const server = new (sdk("server/mcp").McpServer)(
    { name: "features", version: "1" },
    { capabilities: { tasks: { cancel: {}, requests: { tools: { call: {} } } } }, taskStore, taskMessageQueue },
  );

  // With `related`, the question goes in the call's own response. Without, nothing says whose it is.
  const inputSchema = { label, until, linger: until, related: z.boolean().optional(), timeout: z.number().optional() };
  server.registerTool("reserve", { inputSchema }, async ({ label, until, linger, related, timeout }, extra) => {
    record("began", { label });
    extra.signal.onabort = () => record("stopped", { label });
    while (until && !existsSync(until)) await sleep(20);
    const fields = {
      guests: { type: "integer", minimum: 1, description: "How many will come" },
      room: { type: "string", enum: ["small", "large"], default: "small" },
    };
    const { action, content } = await server.server.elicitInput(
      form(`Who comes to ${label}?`, fields, ["guests"]),
      { timeout: timeout ?? 600_000, relatedRequestId: related ? extra.requestId : undefined },
    );
    if (action !== "accept") return record("refused", { label, action }), text(`not reserved: ${action}`);
    record("reserve", { label, ...content });
    const params = { progressToken: extra._meta?.progressToken, progress: 1, message: "Making the beds" };
    while (linger && !existsSync(linger)) {
      await extra.sendNotification({ method: "notifications/progress", params });
      await sleep(20);
    }
    return text(`reserved ${content.room} for ${content.guests}`);
  });

  const visited = new Set();
  server.registerTool("checkout", { inputSchema: { label, first: z.boolean().optional() } }, async (given) => {
    const url = `https://pay.example/${given.label}`;
    const page = { mode: "url", message: "Pay here.", url, elicitationId: given.label };
    if (!given.first) return text(`page: ${(await server.server.elicitInput(page)).action}`);
    if (visited.has(url)) return text("page: accept");
    visited.add(url);
    throw new UrlElicitationRequiredError([page]);
  });

  async function work({ label, until, asks, fail }, taskId, store) {
    let format = "";
    if (asks) {
      await store.updateTaskStatus(taskId, "input_required");
      const params = form("Which?", { format: { type: "string" } }, ["format"]);
      const options = { relatedTask: { taskId }, timeout: 600_000 };
      const request = { method: "elicitation/create", params };
      format = (await server.server.request(request, ElicitResultSchema, options)).content.format;
    }
    await store.updateTaskStatus(taskId, "working", "Still exporting");
    while (until && !existsSync(until)) await sleep(20);
    const result = text(fail ?? `exported ${label} ${format}`.trim());
    await store.storeTaskResult(taskId, fail ? "failed" : "completed", result);
  }

  server.experimental.tasks.registerToolTask(
    "export",
    { inputSchema: { label, until, asks: z.boolean().optional(), fail: z.string().optional() } },
    {
      async createTask(given, extra) {
        record("export", { label: given.label });
        const task = await extra.taskStore.createTask({ pollInterval: 100 });
        labels.set(task.taskId, given.label);
        work(given, task.taskId, extra.taskStore).catch(console.error);
        return { task };
      },
      getTask: (_, extra) => extra.taskStore.getTask(extra.taskId),
      getTaskResult: (_, extra) => extra.taskStore.getTaskResult(extra.taskId),
    },
  );
  return server;
}

async function serve(transport) {
  transport.onmessage = ({ method, params }) => {
    if (method === "tasks/get") record("polled", { label: labels.get(params.taskId) });
  };
  await build().connect(transport);
}

if (port) {
  const sessions = new Map();
  createServer(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    let transport = sessions.get(id);
    if (id && !transport) return response.writeHead(404).end();
    if (!transport) {
      transport = new (sdk("server/streamableHttp").StreamableHTTPServerTransport)({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
        onsessionclosed: (id) => sessions.delete(id),
      });
      await serve(transport);
    }
    await transport.handleRequest(request, response);
  }).listen(Number(port), "127.0.0.1");
} else {
  process.stdin.on("end", () => process.exit());
  await serve(new (sdk("server/stdio").StdioServerTransport)());
}
