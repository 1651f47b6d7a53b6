"""From settings to a resolver, and the assertions that name a sender."""

import json
import os
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from e2e.harness.vouching import OPEN_WEBUI_SECRET, SENDER_SECRET, assertion, forwarded_jwt
from engines.loop.values import Caller
from orchestrator.app import identity
from orchestrator.app.process import Process
from orchestrator.cli.doctor.settings import check_settings
from orchestrator.errors import SetupError, Unauthenticated
from orchestrator.identity.resolver import Senders
from orchestrator.settings.core import CoreSettings

OPEN_WEBUI = {"OPENWEBUI_USER_JWT_SECRET": OPEN_WEBUI_SECRET}
ISSUER = {"OIDC_ISSUER": "http://127.0.0.1/never-asked"}


def tokens(*subjects):
    return {"STATIC_IDENTITIES": json.dumps({subject: {"subject": subject} for subject in subjects})}


@pytest.fixture
async def wired(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("AGENT_")]:
        monkeypatch.delenv(name)
    async with AsyncExitStack() as resources:

        async def wire(env):
            for name, value in {"DATA_DIR": str(tmp_path), **env}.items():
                monkeypatch.setenv(f"AGENT_{name}", value)
            resolver, generated = await identity.open_identity(
                Process(CoreSettings.load(), "serve", resources)
            )
            return SimpleNamespace(identity=resolver, local_tokens=generated)

        yield wire


async def forwarded(parts, bearer, **claims):
    headers = {"authorization": f"Bearer {bearer}", "x-openwebui-user-jwt": forwarded_jwt("ada", **claims)}
    return await parts.identity.resolve(headers)


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ({"IDENTITY_RESOLVER": "OIDC"}, "set AGENT_OIDC_ISSUER"),
        ({"IDENTITY_RESOLVER": "ldap"}, "`static` or `oidc`"),
        (ISSUER, "Set AGENT_OIDC_AUDIENCE"),
        ({"OIDC_ISSUER": "example.com"}, "AGENT_OIDC_ISSUER: "),
        ({"OPENWEBUI_USER_ROLES": "[customer"}, "AGENT_OPENWEBUI_USER_ROLES: "),
        ({"OPENWEBUI_ROLES_BY_USER": '{"ada": "manager"}'}, "AGENT_OPENWEBUI_ROLES_BY_USER: "),
        (OPEN_WEBUI | tokens("a", "b"), "set AGENT_OPENWEBUI_SUBJECT"),
        (OPEN_WEBUI | tokens("a") | {"OPENWEBUI_SUBJECT": "typo"}, 'the subject "typo"'),
        ({"GATEWAY_SUBJECTS": "relay,openwebui:ada"}, "is a person, not a gateway"),
        (OPEN_WEBUI | tokens("relay") | {"GATEWAY_SUBJECTS": "relay"}, "a subject of its own"),
        ({"HTTP_HOST": "0.0.0.0"}, "AGENT_STATIC_IDENTITIES or AGENT_OIDC_ISSUER"),
    ],
)
async def test_a_bad_setting_stops_start_up_with_its_remedy(wired, env, remedy):
    with pytest.raises(SetupError, match=remedy):
        await wired(env)


TWO = ISSUER | {"OIDC_AUDIENCE": "api,pages"}
ENTRA = TWO | {"OIDC_ISSUER": "https://login.microsoftonline.com/tenant/v2.0"}
GOOGLE = {"OIDC_ISSUER": "https://accounts.google.com", "OIDC_AUDIENCE": "api"}


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        (TWO, "AGENT_OIDC_SUBJECT_CLAIM"),
        (TWO | {"OIDC_AUDIENCE": "api"}, None),
        (TWO | {"OIDC_SUBJECT_CLAIM": "sub"}, None),
        (ENTRA | {"OIDC_SUBJECT_CLAIM": "sub"}, "AGENT_OIDC_SUBJECT_CLAIM"),
        (ENTRA | {"OIDC_SUBJECT_CLAIM": "oid"}, None),
        (GOOGLE, "AGENT_OIDC_DEFAULT_ROLES"),
        (GOOGLE | {"OIDC_DEFAULT_ROLES": "customer"}, None),
    ],
)
async def test_doctor_warns_of_split_subjects_and_missing_roles(wired, env, remedy):
    """No background loop is started, so no issuer is asked."""
    await wired(env)

    [finding] = [each async for each in check_settings(CoreSettings.load())]

    assert finding.level == ("warning" if remedy else "ok") and (remedy or "") in finding.remedy


@pytest.mark.parametrize(
    ("env", "warns"),
    [
        ({}, False),
        (OPEN_WEBUI, True),
        (OPEN_WEBUI | {"OPENWEBUI_ROLES_BY_USER": '{"ada": []}'}, True),
        (OPEN_WEBUI | {"OPENWEBUI_ROLES_BY_USER": '{"role:user": ["reader"]}'}, False),
        (OPEN_WEBUI | {"OPENWEBUI_USER_ROLES": "reader"}, False),
    ],
)
async def test_start_up_warns_if_no_user_of_open_webui_has_a_role(wired, caplog, env, warns):
    await wired(env)
    assert ("AGENT_OPENWEBUI_USER_ROLES" in caplog.text) == warns


async def test_with_oidc_no_local_tokens_are_generated(wired):
    parts = await wired(ISSUER | {"OIDC_AUDIENCE": "us"})
    assert parts.identity.oidc and not parts.local_tokens


@pytest.mark.parametrize(
    ("env", "bearer"),
    [
        (tokens("shared"), "shared"),
        (tokens("a", "openwebui"), "openwebui"),
        (tokens("a", "b") | {"OPENWEBUI_SUBJECT": "b"}, "b"),
        ({}, None),
    ],
)
async def test_open_webuis_bearer_is_the_named_the_only_or_a_generated_one(wired, env, bearer):
    parts = await wired(OPEN_WEBUI | env | {"OPENWEBUI_USER_ROLES": " reader, writer ,"})
    caller = await forwarded(parts, bearer or parts.local_tokens["openwebui"], id="7")
    assert caller == Caller("openwebui:7", ("reader", "writer"))


async def test_a_forwarded_user_is_refused_while_there_is_no_secret_to_check_them_with(wired):
    with pytest.raises(Unauthenticated, match="AGENT_OPENWEBUI_USER_JWT_SECRET"):
        await forwarded(await wired(tokens("openwebui")), "openwebui")


def test_only_a_signed_and_current_assertion_names_a_sender():
    senders, gateway = Senders(SENDER_SECRET, "gateway"), Caller("hook", ("gateway",))
    payload, signature = assertion("alice").split(".")

    assert senders.sender(gateway, assertion("Renovate[bot]")) == "renovate[bot]"
    for bad in (
        payload,
        f"{payload}.",
        f"{payload}.é",
        f"{assertion('bob').split('.')[0]}.{signature}",
        assertion("alice", secret="another"),
        assertion("alice", life=-1),
        assertion("alice", life=300_000),
        *map(assertion, ("", None, 7, "a\nb", "alice\n", "a" * 256)),
    ):
        assert senders.sender(gateway, bad) is None, bad
