"""Tokens as the existing platform issues them: a gateway without its role, and Open WebUI users with none."""

import pytest

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.support import paste, using
from e2e.harness.catalog import manifest
from e2e.harness.replies import Call, asking_for
from e2e.harness.users import User
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, assertion, open_webui_user, sender
from e2e.harness.waiting import unique
from e2e.replacing.webhook_relay import ROLES

EVENT = {"source": "github", "event": "issues"}
MANIFESTS = [
    using("triage", "claude", allowedRoles=["writer"]),
    manifest("IntegrationRoute", "on-issue", match=EVENT, toolRef="triage", promptTemplate="{}"),
]


@pytest.fixture(scope="module")
def issued(oauth):
    """The audience, and a token each for the gateway and for a user who has a static gateway's subject."""
    client = oauth.add_client()
    names = [oauth.add_user(roles=ROLES) for _ in range(2)]
    return client.id, {name: oauth.sign_in(name, client)["id_token"] for name in names}


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, oauth, issued):
    audience, (at_issuer, static) = issued
    env = VOUCHING | {"AGENT_OPENWEBUI_USER_ROLES": None, "AGENT_GATEWAY_SUBJECTS": f"{at_issuer}, {static}"}
    env |= {"AGENT_OIDC_ISSUER": oauth.issuer, "AGENT_OIDC_AUDIENCE": audience}
    identities = {**OPEN_WEBUI, static: ROLES, "unnamed": ROLES}
    return new_module_stack(engine, env=env, manifests=MANIFESTS, identities=identities)


def test_a_gateway_that_is_named_by_subject_sends_events_and_vouches_for_senders(stack, issued):
    (_, token), (static, _) = issued[1].items()
    for gateway in (User(stack.url, token), User(stack.url, stack.user(static).token)):
        unsigned = gateway.ask("", unique(), event=EVENT)
        assert "names no verified sender" in unsigned["result"]

        gateway.http.headers["x-gateway-user-assertion"] = assertion(login := unique("octocat"))
        pasted = paste(gateway, "claude")
        result = gateway.ask("", unique(), event=EVENT)["result"]
        assert fingerprint(pasted) in result and f"login:{login}" in result


def test_nobody_else_is_a_gateway_and_the_refusal_says_what_to_set(stack, issued):
    _, (static, namesakes_token) = issued[1].items()

    def send(user):
        return user.http.post("/invoke", json={"event": EVENT})

    refused = send(sender(stack, "octocat", "unnamed"))
    assert refused.status_code == 403 and '"unnamed", to AGENT_GATEWAY_SUBJECTS' in refused.json()["error"]
    assert send(open_webui_user(stack, static)).status_code == 403
    assert send(User(stack.url, namesakes_token)).status_code == 401


def test_the_log_says_why_the_users_of_open_webui_have_no_tools(stack):
    open_webui_user(stack, "ada").chat(asking_for(Call("count", label=(label := unique()))))

    assert not stack.runs(label)
    [line] = [line for line in stack.logs().splitlines() if "AGENT_OPENWEBUI_USER_ROLES" in line]
    assert "warning" in line.lower() and "reader,writer" in line
