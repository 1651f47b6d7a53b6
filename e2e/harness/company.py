"""A company's network: a server for each kind of HTTP connection that the service makes."""

import contextlib
import json
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import jwt
import trustme
import uvicorn
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi import FastAPI
from mcp.server.mcpserver import MCPServer

from e2e.agents.a2a_agent import RemoteAgent
from e2e.harness.catalog import agent, manifest, tool
from e2e.harness.collector import Collector
from e2e.harness.inbox import Inbox
from e2e.harness.private_ca import TlsFront
from e2e.harness.providers import KINDS, Provider
from e2e.harness.replies import Call, asking_for
from e2e.harness.users import User
from e2e.harness.waiting import eventually, unique
from scripts.process import free_port
from scripts.servers import find

AUTHORITY = trustme.CA()
PROVIDERS = ("openai", "openai-chat", "azure", "anthropic", "google", "bedrock")
SIGNING_KEY = ec.generate_private_key(ec.SECP256R1())
FUNCTIONS = """
import httpx, requests

def with_httpx(url: str) -> str:
    return httpx.get(url).json()

def with_requests(url: str) -> str:
    return requests.get(url).json()
"""
FETCH = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())"
NODE_SERVER = """
const answer = (id, body) => console.log(JSON.stringify({ jsonrpc: "2.0", id, ...body }));
require("node:readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") {
    const about = { capabilities: { tools: {} }, serverInfo: { name: "node", version: "1" } };
    answer(id, { result: { protocolVersion: params.protocolVersion, ...about } });
  } else if (method === "tools/list") {
    answer(id, { result: { tools: [{ name: "ping", inputSchema: { type: "object" } }] } });
  } else if (method === "tools/call") {
    const text = await fetch(process.argv[1]).then((got) => got.text(), (error) => error.cause.code);
    answer(id, { result: { content: [{ type: "text", text }] } });
  } else if (id !== undefined) answer(id, { error: { code: -32601, message: "Method not found" } });
});
"""


def intranet() -> FastAPI:
    """A REST service, an MCP server, an issuer of tokens and a server of embeddings."""
    mcp = MCPServer("intranet", log_level="CRITICAL")
    mcp.add_tool(lambda: "pong", "ping")
    mounted = mcp.streamable_http_app()
    app = FastAPI(lifespan=lambda _: mcp.session_manager.run())
    app.get("/ping", operation_id="ping")(lambda: "pong")
    hidden = {"include_in_schema": False}
    key = jwt.algorithms.ECAlgorithm.to_jwk(SIGNING_KEY.public_key(), as_dict=True) | {"kid": "1"}
    app.get("/keys", **hidden)(lambda: {"keys": [key]})
    code = {"device_code": "d", "user_code": "ABCD", "verification_uri": "https://127.0.0.1/device"}
    app.post("/device", **hidden)(lambda: code | {"expires_in": 600, "interval": 600})

    @app.post("/embeddings", **hidden)
    def embed(body: dict):
        return {"data": [{"index": index, "embedding": [1.0, 0.0]} for index in range(len(body["input"]))]}

    app.mount("/", mounted)
    return app


@contextlib.contextmanager
def running_company(folder: Path):
    """Each kind of server that speaks HTTP, without TLS."""
    AUTHORITY.cert_pem.write_to_path(ca_file := folder / "ca.pem")
    app, port = intranet(), free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none"))
    with contextlib.ExitStack() as running:
        threading.Thread(target=server.run, daemon=True).start()
        running.callback(setattr, server, "should_exit", True)
        eventually(lambda: server.started, "the intranet to start")
        start = running.enter_context
        yield SimpleNamespace(
            ca_file=ca_file,
            port=port,
            document=app.openapi(),
            providers=[Provider(name, start(KINDS[name][0](model=KINDS[name][2]))) for name in PROVIDERS],
            remote_agent=start(RemoteAgent()),
            collector=start(Collector()),
            inbox=start(Inbox()),
        )


class Connections(contextlib.ExitStack):
    """A stack in which each kind of HTTP connection goes to a TLS front of its own."""

    def __init__(self, company, stack):
        super().__init__()
        self.company, self.stack, self.fronts = company, stack, {}

    def url(self, name, port=None):
        self.fronts[name] = self.enter_context(TlsFront(AUTHORITY, port or self.company.port))
        return self.fronts[name].url

    def configure(self):
        company, stack, url, roles = self.company, self.stack, self.url, {"allowedRoles": ["customer"]}
        device = url("oauth")
        github = {"client_id": "c", "device_authorization_url": f"{device}/device", "token_url": device}
        stack.env |= company.collector.settings | company.inbox.settings
        stack.env |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url("traces", company.collector.server_port),
            "AGENT_NOTIFY_URL": url("webhook", company.inbox.server_port),
            "AGENT_OIDC_ISSUER": "https://127.0.0.1/issuer",
            "AGENT_OIDC_JWKS_URI": f"{url('oidc')}/keys",
            "AGENT_OIDC_AUDIENCE": "api",
            "AGENT_LINK_PROVIDERS": json.dumps({"github": github}),
            "AGENT_EMBEDDING_MODEL": "any",
            "AGENT_EMBEDDING_BASE_URL": url("embeddings"),
            "AGENT_MODEL_ATTEMPTS": 1,
            "AGENT_MCP_TIMEOUT_SECONDS": 600,
            "IDENTITY_LINK_ENCRYPTION_KEY": "5a" * 32,
        }
        models = []
        for each in company.providers:
            stack.env[each.variable] = each.server.key
            models += each.manifests(baseUrl=url(each.name, each.server.port) + each.server.base)
        (stack.catalog.folder / "functions.py").write_text(FUNCTIONS)
        (stack.catalog.folder / "rest.openapi.json").write_text(json.dumps(company.document))
        node = [str(find("node")), "--eval", NODE_SERVER, f"{url('node')}/ping"]
        stack.catalog.write(
            "connections",
            *models,
            manifest("McpServer", "mcp", url=f"{url('mcp')}/mcp", **roles),
            manifest("McpServer", "node", command=node, **roles),
            manifest("ToolSet", "rest", openapi="rest.openapi.json", url=url("rest"), **roles),
            agent("clerk", a2a={"url": f"{url('a2a', company.remote_agent.port)}/streaming"}),
            tool("command", command=[sys.executable, "-IS", "-c", FETCH, f"{url('command')}/ping"]),
            *(tool(name, python=f"functions:with_{name}") for name in ("httpx", "requests")),
            tool("approved", command=["true"], approval="always"),
            # Only a large catalog is embedded.
            *(tool(f"spare-{number}", command=["true"], allowedRoles=["nobody"]) for number in range(40)),
        )
        self.calls = [Call(f"{name}__ping") for name in ("mcp", "node", "rest")]
        self.calls += [Call(name, url=f"{url(name)}/ping") for name in ("httpx", "requests")]
        self.calls += [Call("command", input="x")]
        return self

    def use(self):
        """Uses each connection. Gives the names of the tools that answered, and of the rest that worked."""
        running = [process for process in self.stack.processes if process.running]
        tried = [(f"The MCP server {name} ", process) for name in ("mcp", "node") for process in running]
        eventually(lambda: all(line in process.output() for line, process in tried), "the MCP servers")
        user = self.stack.customer
        calls = {call.name: user.invoke(asking_for(call)) for call in self.calls}
        user.ask(asking_for(Call("clerk", input="Hello.")))
        user.ask(asking_for(Call("approved", input="x")), unique())
        worked = {name for name, turn in calls.items() if "pong" in user.wait(turn).get("result", "")}
        for name in PROVIDERS:
            body = {"model": name, "messages": [{"role": "user", "content": "Hello."}]}
            if "echo: Hello." in user.http.post("/v1/chat/completions", json=body).text:
                worked.add(name)
        if "ABCD" in user.http.post("/connections/github/link", json={}).text:
            worked.add("oauth")
        claims = {"iss": self.stack.env["AGENT_OIDC_ISSUER"], "aud": "api", "sub": "ada", "exp": 2**32}
        token = jwt.encode(claims, SIGNING_KEY, "ES256", {"kid": "1"})
        with contextlib.closing(User(self.stack.url, token)) as visitor:
            if visitor.http.get("/conversations").is_success:
                worked.add("oidc")
        return worked

    @property
    def everything(self):
        return {*PROVIDERS, "oauth", "oidc", *(call.name for call in self.calls)}

    def not_yet(self, outcome):
        """The connections that have not had this outcome, after a wait for those in the background."""

        def missing():
            return [name for name, front in self.fronts.items() if outcome not in front.outcomes]

        with contextlib.suppress(AssertionError):
            eventually(lambda: not missing())
        return missing()
