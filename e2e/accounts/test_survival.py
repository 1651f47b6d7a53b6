"""Links, flows and masking outlast a crash of everything, a caller's token, and a change of key."""

import base64
import json
import secrets

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.support import (
    call,
    linked,
    parked,
    paste,
    provider,
    resumed,
    token_used,
    turns,
    user_code,
    using,
)
from e2e.harness.replies import Call, asking_for
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user
from e2e.harness.waiting import eventually

MANIFESTS = [
    using("use-github", "github"),
    using("use-claude", "claude"),
    using("leak", "claude-remote", mode="leak"),
]


def test_a_parked_call_resumes_as_its_caller_after_everything_has_restarted(
    new_stack, own_servers, engine, oauth
):
    old_key, new_key = secrets.token_hex(32), base64.b64encode(secrets.token_bytes(32)).decode()
    github = provider(oauth, oauth.add_client(device=True))
    env = VOUCHING | {
        "IDENTITY_LINK_ENCRYPTION_KEY": old_key,
        "AGENT_LINK_PROVIDERS": json.dumps({"github": github}),
    }
    options = {"manifests": MANIFESTS, "identities": OPEN_WEBUI, "postgres": True, "workers": 1}
    stack = new_stack(engine, servers=own_servers, env=env, **options)
    alice, bob = open_webui_user(stack, "alice"), open_webui_user(stack, "bob")
    claude, printed = paste(alice, "claude"), paste(alice, "claude-remote")
    waiting = parked(alice, "use-github")
    gate = stack.folder / "gate"
    running = alice.invoke(asking_for(Call("leak", until=str(gate))))
    eventually(gate.with_suffix(".reached").exists)
    alice.http.delete("/connections/claude-remote")

    stack.kill()
    for server in {"postgres", "temporal"} & set(vars(own_servers)):
        getattr(own_servers, server).restart()
    stack.env["IDENTITY_LINK_ENCRYPTION_KEY"] = new_key
    rotation = stack.cli("rotate-key", env={"IDENTITY_LINK_DECRYPTION_KEYS": old_key})
    assert rotation.returncode == 0 and "anew: 3." in rotation.stdout, rotation.stderr
    # With a new signing key, no token that Alice has ever sent is good any more.
    stack.env["AGENT_OPENWEBUI_USER_JWT_SECRET"] = signing = secrets.token_hex(32)
    stack.start()
    gate.touch()
    assert alice.http.get("/connections").status_code == 401
    assert (
        open_webui_user(stack, "alice", secret=signing, life=-120).http.get("/connections").status_code == 401
    )

    bob = open_webui_user(stack, "bob", secret=signing)
    paste(bob, "github")
    [wait] = waiting["waits"]
    assert bob.http.post(f"/approvals/{wait['id']}", json={"approve": True}).status_code == 404
    assert bob.ask("link", waiting["session_id"])["result"] == "echo: link"
    quoted = [{"role": "assistant", "content": waiting["result"]}, {"role": "user", "content": "link"}]
    assert bob.chat(quoted) == "echo: link"

    def permits():
        return stack.operator.get("/audit", action="gate", name="use-github")["data"]

    assert len(permits()) == 1
    oauth.enter_device_code(user_code(waiting), account := oauth.add_user())
    # Seen from the operator's side, so that Alice has not been back when her call runs.
    eventually(lambda: len(permits()) == 2, "the call to pass the gate again")

    alice = open_webui_user(stack, "alice", secret=signing)
    turn = resumed(alice, waiting)
    assert token_used(oauth, account, turn) and "as:openwebui:alice" in turn["result"]
    assert len(turns(alice, waiting)) == 2 and linked(alice) == ["github", "claude"]
    assert fingerprint(claude) in call(alice, "use-claude")["result"]
    result = alice.wait(running)["result"]
    assert fingerprint(printed) in result and printed not in result
