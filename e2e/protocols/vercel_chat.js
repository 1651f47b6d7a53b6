// Asks for a call with Vercel's AI SDK, and sends its approval once for each line on standard input.
import { createInterface } from "node:readline";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, streamText } from "ai";

const { url, token, request, streamed, store } = JSON.parse(process.argv[1]);
const openai = createOpenAI({ baseURL: `${url}/v1`, apiKey: token, headers: { "X-Agent-Activity": "items" } });
const messages = [{ role: "user", content: request }];

async function send() {
  const options = { model: openai("agent-orchestrator"), messages, providerOptions: { openai: { store } } };
  let failure;
  try {
    const onError = ({ error }) => (failure = error);
    const result = streamed ? streamText({ ...options, onError }) : await generateText(options);
    const content = await result.content;
    messages.push(...(await result.response).messages);
    console.log(JSON.stringify({ content }));
    return content;
  } catch (error) {
    const { statusCode, message } = failure ?? error;
    console.log(JSON.stringify({ status: statusCode, message }));
  }
}

const { approvalId } = (await send()).find((part) => part.type === "tool-approval-request");
const approval = { type: "tool-approval-response", approvalId, approved: true, providerExecuted: true };
messages.push({ role: "tool", content: [approval] });
for await (const line of createInterface({ input: process.stdin })) {
  if (line) messages.push({ role: "user", content: line });
  await send();
}
