"""A stand-in for the link API of agent-controller's integration gateway, and for those who link."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

GITHUB_API, CLAUDE_API = "/identity-link/github", "/claude-auth/api"
ACTIONS = {
    GITHUB_API: {"GET token", "POST start", "POST poll"},
    CLAUDE_API: {"GET token", "POST start", "POST invalidate", "POST rekey", "POST writeback-token"},
}


def new_token(provider):
    token = f"secret_{secrets.token_urlsafe(48)}"
    return json.dumps({"oauth": {"accessToken": token}}) if provider == "claude-remote" else token


class LinkApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bearer = new_token("bearer")
        self.settings = {"IDENTITY_LINK_GATEWAY_URL": self.url, "IDENTITY_LINK_GATEWAY_TOKEN": self.bearer}
        self.tokens, self.logins = {}, {}
        """By provider and subject; and the GitHub logins, by subject."""
        self.flows, self.grants = {}, {}
        """By the URL or the code that the user is shown; and the subjects, by write-back token."""
        self.broken = {}
        """By provider or action: a status to answer with, a body to answer with, or None to hang up."""
        self.changed = threading.Condition()
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def store(self, provider, subject, login=None):
        with self.changed:
            if provider == "github":
                self.logins[subject] = login
            token = self.tokens[provider, subject] = new_token(provider)
            self.changed.notify_all()
        return token

    def flow_in(self, text, provider):
        [flow] = [
            flow for shown, flow in self.flows.copy().items() if shown in text and flow["of"] == provider
        ]
        return flow

    def follow(self, text, provider, login=None, accept=True):
        """Does what a prompt asks. A device code stores nothing until it is polled."""
        flow = self.flow_in(text, provider)
        assert flow["status"] == "pending", "a flow works once"
        flow |= {"login": login, "status": "complete" if accept else "denied"}
        return None if "device_code" in flow else self.store(provider, flow["subject"], login)

    def started_for(self, subject):
        return [flow["of"] for flow in self.flows.copy().values() if flow["subject"] == subject]

    def answer(self, provider, action, given):
        if action == "rekey":
            source, target = (provider, given["from"]), (provider, given["to"])
            if moves := source in self.tokens and target not in self.tokens:
                self.tokens[target] = self.tokens.pop(source)
            return 200, {"status": "moved" if moves else "not-found"}
        if not isinstance(subject := given.get("subject"), str) or not subject:
            return 400, {"error": "no subject"}
        match action:
            case "token" if (token := self.tokens.get((provider, subject))) is None:
                return 404, None
            case "token" if provider == "github" and self.logins[subject]:
                return 200, {"token": token, "githubLogin": self.logins[subject]}
            case "token":
                return 200, {"credentialsJson" if provider == "claude-remote" else "token": token}
            case "start":
                return self._start(provider, subject, given.get("flow", "device"))
            case "poll":
                return self._poll(subject, given.get("deviceCode"))
            case "invalidate":
                self.tokens.pop((provider, subject), None)
                return 200, {"status": "ok"}
            case "writeback-token":
                self.grants[grant := new_token("grant")] = subject
                return 200, {"token": grant, "url": f"{self.url}{CLAUDE_API}/refresh", "ttlSeconds": 3600}

    def _start(self, provider, subject, kind):
        key, flow = secrets.token_hex(8), {"of": provider, "subject": subject, "status": "pending"}
        self.flows[key] = flow
        if provider != "github":
            return 200, {
                "flowId": key,
                "pageUrl": f"{self.url}/claude-auth/{key}?u=https%3A%2F%2Fclaude.invalid",
            }
        if kind == "authcode":
            return 200, {
                "flow": kind,
                "authorizeUrl": f"{self.url}/authorize?state={key}",
                "expiresInSeconds": 600,
            }
        if kind != "device":
            return 400, {"error": "no such flow"}
        flow["device_code"] = new_token("device")
        codes = {"userCode": key, "deviceCode": flow["device_code"], "verificationUri": f"{self.url}/device"}
        return 200, {"flow": kind, **codes, "expiresInSeconds": 900, "pollIntervalSeconds": 0.1}

    def _poll(self, subject, code):
        if not isinstance(code, str):
            return 400, {"error": "no device code"}
        flow = next((each for each in self.flows.copy().values() if each.get("device_code") == code), {})
        if (status := flow.get("status", "expired")) == "complete":
            flow["status"] = "expired"
            self.store("github", subject, flow["login"])  # For whichever subject asks.
        return 200, {"status": status}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._handle(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self):
        self._handle(json.loads(self.rfile.read(int(self.headers["content-length"]))))

    def _handle(self, given):
        gateway, (api, _, action) = self.server, urlsplit(self.path).path.rpartition("/")
        gateway.answering.wait(120)
        claude = "claude-remote" if given.get("mode") == "login" else "claude"
        provider = "github" if api == GITHUB_API else claude
        fault = gateway.broken.get(provider, gateway.broken.get(action, False))
        if fault is None:
            return
        if fault:
            status, body = (fault, None) if isinstance(fault, int) else (200, fault)
        elif api in ACTIONS and self.headers["authorization"] != f"Bearer {gateway.bearer}":
            status, body = 401, None
        elif f"{self.command} {action}" not in ACTIONS.get(api, ()):
            status, body = 404, None
        else:
            status, body = gateway.answer(provider, action, given)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def log_message(self, *_):
        pass
