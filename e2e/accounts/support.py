"""Manifests for `account_tools.py`, and the steps that a user takes to link an account."""

import re
import shutil
import sys
from pathlib import Path

import httpx

from e2e.accounts.account_tools import fingerprint
from e2e.harness.catalog import tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique

TOOLS = Path(__file__).with_name("account_tools.py")
ANYTHING = {"type": "object"}
VARIABLES = {
    "github": "GITHUB_TOKEN",
    "claude": "CLAUDE_CODE_OAUTH_TOKEN",
    "claude-remote": "CLAUDE_LOGIN_CREDENTIALS_JSON",
}


def program(mode, *variables):
    return [sys.executable, "-IS", str(TOOLS), mode, *variables]


def using(name, *providers, mode="use", **spec):
    variables = [VARIABLES.get(provider, f"{provider.upper()}_TOKEN") for provider in providers]
    defaults = {"command": program(mode, *variables), "identityProviders": providers, "parameters": ANYTHING}
    return tool(name, **defaults | spec)


def from_secret(variable, name, key):
    return [{"name": variable, "secretRef": {"name": name, "key": key}}]


def install_tools(stack):
    shutil.copy(TOOLS, stack.catalog.folder)


def provider(oauth, client, **more):
    flow = {"authorization_url": oauth.authorization_url}
    if client.redirect_uri.startswith(oauth.url):
        flow = {"device_authorization_url": oauth.device_authorization_url}
    secret = {"client_secret": client.secret} if client.secret else {}
    return {
        "client_id": client.id,
        "token_url": oauth.token_url,
        "scopes": ["repo"],
        **secret,
        **flow,
        **more,
    }


def paste(user, name, token=None):
    token = token or unique(f"{name}-token")
    answer = user.http.put(f"/connections/{name}", json={"token": token})
    assert answer.status_code == 200 and token not in answer.text, answer.text
    return token


def linked(user):
    return [account["provider"] for account in user.get("/connections")["data"]]


def call(user, name, **arguments):
    """The record of a turn that calls the tool, in a conversation of its own."""
    return user.ask(asking_for(Call(name, **arguments)), unique("session"))


def parked(user, name, **arguments):
    turn = call(user, name, **arguments)
    assert turn["status"] == "succeeded" and [wait["kind"] for wait in turn["waits"]] == ["link"], turn
    return turn


def turns(user, turn):
    return user.get(f"/conversations/{turn['session_id']}")["turns"]


def resumed(user, turn):
    """The turn that follows it, which nobody has to ask for."""
    following = eventually(lambda: turns(user, turn)[turn["number"] :], "the call to resume")
    return user.wait(following[0]["id"])


def user_code(turn):
    return re.search(r"enter the code \*\*(.+?)\*\*", turn["result"])[1]


def authorization_url(turn):
    return re.search(r"open (http\S+)", turn["result"])[1]


def browse(url, **options):
    return httpx.get(url, trust_env=False, verify=False, timeout=60, **options)


def confirmation(page):
    assert page.status_code == 200, page.text
    return re.search(r"<code>(.+?)</code>", page.text)[1]


def token_used(oauth, name, turn):
    """Which of that user's tokens the tool was given."""
    [token] = [token for token in oauth.tokens(name) if fingerprint(token) in turn["result"]]
    return token
