"""Saves the ways in which 0.1.0 joined people's accounts. It runs in a checkout of that release:

PYTHONPATH=. python -P <this file> <the folder to write>
"""

import json
import sys
import tempfile
from pathlib import Path

from e2e.accounts.support import call, linked, parked, paste, provider, using
from e2e.harness.services import Servers
from e2e.harness.stack import Stack
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user, sender
from e2e.harness.waiting import eventually
from e2e.upgrade.dumps import STORES, dump
from e2e.upgrade.setting import ENV, FIFTY_YEARS


def link_accounts(stack: Stack) -> None:
    """Each pasted token is `<provider>-of-<who pasted it>`."""
    oauth, client = stack.servers.oauth, stack.servers.oauth.add_client()

    def token_of(login):
        return oauth.sign_in(oauth.add_user(login), client)["access_token"]

    def prove(user, login):
        code = user.http.post("/connections/github/link", json={}).json()["user_code"]
        oauth.enter_device_code(code, oauth.add_user(login))
        eventually(lambda: "github" in linked(user))

    names = "alice", "bob", "carol", "dave", "erin", "frank", "grace", "ivan"
    alice, bob, carol, dave, erin, frank, grace, ivan = (open_webui_user(stack, name) for name in names)

    # One team token joins two users, and Bob has a call that waits for an account.
    paste(alice, "claude", "claude-of-alice")
    paste(alice, "github", team := token_of("team"))
    paste(bob, "github", team)
    assert call(bob, "use-claude")["result"] == call(alice, "use-claude")["result"]
    parked(bob, "use-claude-remote")

    # Likewise, and the second has replaced the first's account.
    paste(carol, "github", crew := token_of("crew"))
    paste(dave, "github", crew)
    paste(carol, "claude", "claude-of-carol")
    paste(dave, "claude", "claude-of-dave")

    # An unlink strands an account, and Frank links another.
    for user, name in ((erin, "erin"), (frank, "frank")):
        paste(user, "claude", f"claude-of-{name}")
        prove(user, name)
        user.http.delete("/connections/github")
        assert not linked(user)
    paste(frank, "claude", "second-claude-of-frank")

    # One person, by chat and by webhook.
    paste(grace, "claude", "claude-of-grace")
    prove(grace, "Grace")
    paste(sender(stack, "grace"), "claude-remote", "claude-remote-of-grace")

    # A sender, whose GitHub token a user and the gateway itself have pasted.
    paste(sender(stack, "heidi"), "claude", "claude-of-heidi")
    paste(ivan, "github", heidis := token_of("heidi"))
    paste(stack.gateway, "github", heidis)
    paste(stack.gateway, "claude-remote", "claude-remote-of-gateway")


def main() -> None:
    manifests = [
        using(f"use-{name}", name, command=["sh", "-c", f'printf %s "${variable}" | sha256sum'])
        for name, variable in (
            ("claude", "CLAUDE_CODE_OAUTH_TOKEN"),
            ("claude-remote", "CLAUDE_LOGIN_CREDENTIALS_JSON"),
        )
    ]
    with tempfile.TemporaryDirectory() as scratch, Servers(Path(scratch)) as servers:
        client = servers.oauth.add_client(device=True, lifetime=FIFTY_YEARS)
        github = provider(servers.oauth, client, user_url=servers.oauth.user_url)
        env = ENV | VOUCHING | {"AGENT_LINK_PROVIDERS": json.dumps({"github": github})}
        for store in STORES:
            options = {"manifests": manifests, "identities": OPEN_WEBUI, "postgres": store == "postgres"}
            with Stack(servers, "langgraph", env=env, **options) as stack:
                link_accounts(stack)
            text = dump(stack)["orchestrator.sql"]
            assert scratch not in text
            (folder := Path(sys.argv[1], store)).mkdir(parents=True)
            (folder / "orchestrator.sql").write_text(f"{text}\n")


if __name__ == "__main__":
    main()
