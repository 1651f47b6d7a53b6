"""What `check` and `doctor` say of a remote agent."""

import pytest
from starlette.responses import Response

from e2e.agents.a2a_agent import RemoteAgent
from orchestrator.cli.doctor.catalog import check_folder
from orchestrator.runners import a2a
from orchestrator.settings.core import CoreSettings
from orchestrator.wording import missing_extra
from tests.catalog.manifest_samples import manifest, saved

URL = "https://clerk.example"


def remote_agent(name="clerk", url=URL, headers=None, **spec):
    address = {"url": url, "headers": headers or {}}
    return manifest("Agent", name, **{"description": "Books.", "allowedRoles": [], "a2a": address} | spec)


@pytest.mark.parametrize(
    ("written", "mistake"),
    [
        (remote_agent(url="clerk.example"), "a2a.url is not an http(s) URL"),
        (remote_agent(url="https://ann:pw@clerk.example"), "no variable or password"),
        (remote_agent(a2a=URL), "a2a must be a mapping"),
        (remote_agent(a2a={"url": URL, "header": {}}), '"a2a.header" is not a field here'),
        (remote_agent(headers={"X-Key": "${OPENAI_API_KEY}"}), "has no value here"),
        (remote_agent(identityProviders=["github"]), "no header carries the credential"),
        (remote_agent(agentPrompt="Book."), "agentPrompt has no effect"),
        (remote_agent(image="clerk:1"), "a2a"),
    ],
)
def test_a_mistake_is_named(tmp_path, written, mistake):
    [found] = saved(tmp_path, written).mistakes

    assert mistake in str(found)


def test_a_placeholder_that_nothing_fills_is_named(tmp_path):
    [found] = saved(tmp_path, remote_agent(headers={"X-Key": "${input:key}"})).notices

    assert "${input:key} is sent as it is" in str(found)


def test_an_approval_covers_the_url_and_the_headers(tmp_path):
    agents = remote_agent(), remote_agent("moved", f"{URL}/2"), remote_agent("keyed", headers={"A": "b"})
    entries = saved(tmp_path, *agents, remote_agent("same", timeoutSeconds=5)).catalog.entries

    assert len({each.digest for each in entries.values()}) == 3
    assert entries["same"].digest == entries["clerk"].digest


async def findings(folder):
    return [
        f"{each.level}: {each.text}" async for each in check_folder(CoreSettings(agent_catalog=str(folder)))
    ]


async def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    assert saved(tmp_path, remote_agent()).notices == []
    monkeypatch.setattr(a2a, "find_spec", lambda _: None)

    [notice] = saved(tmp_path, remote_agent()).notices
    assert missing_extra("a2a") in str(notice) and (await findings(tmp_path))[1:] == [f"warning: {notice}"]


async def test_doctor_reads_each_card(tmp_path):
    async def private(app, body, scope, receive, send):
        await (Response(status_code=401) if "private" in scope["path"] else app)(scope, receive, send)

    with RemoteAgent() as remote, remote.intercepted(private):
        as_caller = {"headers": {"Authorization": "${GITHUB_TOKEN}"}, "identityProviders": ["github"]}
        saved(
            tmp_path,
            remote_agent("a", f"{remote.url}/polled"),
            remote_agent("b", f"{remote.url}/nobody"),
            remote_agent("c", f"{remote.url}/private", **as_caller),
            remote_agent("d", f"{remote.url}/polled", {"X-Key": "${MCP_NOT_SET}"}),
        )

        assert (await findings(tmp_path))[1:] == [
            'ok: Agent "a" has a card, and is polled.',
            'warning: Agent "b" cannot be called: its card could not be read, since it answered HTTP 404.',
            '-: Agent "c" shows its card only to a caller, so it went unread.',
            'warning: Agent "d" cannot be called: MCP_NOT_SET is not set in the service\'s environment.',
        ]
