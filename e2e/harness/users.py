"""A caller of the service, with the real OpenAI SDK and a plain HTTP client."""

from functools import cached_property

import httpx
import openai

from e2e.harness.waiting import eventually

MODEL = "agent-orchestrator"


class User:
    def __init__(self, url: str, token: str, subject: str = ""):
        self.url = url
        self.token = token
        self.subject = subject
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False)

    @cached_property
    def openai(self) -> openai.OpenAI:
        """It does not retry; `with_options(max_retries=2)` gives the SDK's default."""
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=self.token, max_retries=0, timeout=90)

    def complete(self, messages: str | list[dict], session_id: str | None = None, **options):
        """`chat.completions.create`."""
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        if session_id:
            options["extra_headers"] = {"X-Session-Id": session_id, **options.get("extra_headers", {})}
        return self.openai.chat.completions.create(messages=messages, **{"model": MODEL, **options})

    def chat(self, messages: str | list[dict], session_id: str | None = None, **options) -> str:
        """The text of a chat completion."""
        return self.complete(messages, session_id, **options).choices[0].message.content

    def invoke(self, request: str, session_id: str | None = None, *, headers=None, **fields) -> str:
        """The id of the turn that `POST /invoke` accepted."""
        body = {"request": request, **({"session_id": session_id} if session_id else {}), **fields}
        return _json(self.http.post("/invoke", json=body, headers=headers), 202)["id"]

    def get(self, path: str, **query):
        """The body of a GET that must succeed."""
        return _json(self.http.get(path, params=query or None), 200)

    def wait(self, turn_id: str, timeout: float = 60) -> dict:
        """The turn's record, once it is no longer pending."""

        def ended():
            turn = self.get(f"/invoke/{turn_id}")
            return turn["status"] != "pending" and turn

        # Each look takes CPU from the turn that it waits for.
        return eventually(ended, f"turn {turn_id} to end", timeout, pause=0.05)

    def ask(self, request: str, session_id: str | None = None, **fields) -> dict:
        """`invoke`, then `wait`."""
        return self.wait(self.invoke(request, session_id, **fields))

    def close(self) -> None:
        self.http.close()
        if "openai" in vars(self):
            self.openai.close()


def _json(response: httpx.Response, status: int):
    assert response.status_code == status, f"{response.request.url}: {response.status_code} {response.text}"
    return response.json()
