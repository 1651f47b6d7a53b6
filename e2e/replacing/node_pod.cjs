// An agent or a tool on nats.js. Like agent-controller's, it gives the client a URL and no credentials.
const { connect, JSONCodec } = require("nats");

const { env, argv } = process;
const json = JSONCodec();
let seq = 0;
const stamped = (fields) => json.encode({ seq: seq++, ts: new Date().toISOString(), ...fields });

async function agent() {
  const broker = await connect({ servers: env.AGENT_NATS_URL });
  const subject = `${env.AGENT_NATS_SUBJECT_PREFIX}.${env.AGENT_RUN_ID}`;
  const down = broker.subscribe(`${subject}.down`);
  const say = (fields) => broker.publish(`${subject}.up`, stamped({ agent_run_id: env.AGENT_RUN_ID, ...fields }));

  say({ type: "reply", final: false, message: "Which word?" });
  for await (const { data } of down) {
    const { type, message, result, error } = json.decode(data);
    if (type === "prompt") say({ type: "tool_call", callId: "only", tool: "shout", input: message });
    if (type === "tool_result") {
      say({ type: "reply", final: true, message: `The tool said ${result ?? error}` });
      break;
    }
  }
  await broker.drain();
}

async function tool() {
  const broker = await connect({ servers: env.RECIPE_NATS_URL });
  const event = { job_id: "shout", type: "succeeded", result: argv[3].toUpperCase() };
  broker.publish(env.RECIPE_NATS_SUBJECT, stamped(event));
  await broker.drain();
}

({ agent, tool })[argv[2]]();
