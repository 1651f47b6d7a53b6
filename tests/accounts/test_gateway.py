"""The link gateway: its settings, its probe, and answers that cannot be used."""

import json

import pytest

from e2e.replacing.link_api import LinkApi
from orchestrator.accounts.gateway.client import GatewayClient, GatewayError, probe
from orchestrator.accounts.providers import providers_from
from orchestrator.app.accounts import checked_keyring
from orchestrator.errors import SetupError
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.base import only_variables
from orchestrator.settings.core import CoreSettings

URL, TOKEN = "IDENTITY_LINK_GATEWAY_URL", "IDENTITY_LINK_GATEWAY_TOKEN"


@pytest.fixture
def links():
    with LinkApi() as server:
        yield server


def loaded(variables):
    with only_variables(variables):
        return AccountSettings.load()


@pytest.mark.parametrize(
    ("variables", "remedy"),
    [
        ({URL: "http://gateway:8090"}, "Set both"),
        ({TOKEN: "hush"}, "Set both"),
        ({URL: "gateway:8090", TOKEN: "hush"}, f"{URL}: it must be an http"),
        ({URL: "http://me:hush@gateway", TOKEN: "hush"}, "with no user"),
        ({URL: "http://gateway", TOKEN: "hush\nhush"}, "one line"),
        (
            {URL: "http://gateway", TOKEN: "hush", "AGENT_HTTP_HOST": "0.0.0.0"},
            "IDENTITY_LINK_ENCRYPTION_KEY",
        ),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_not_repeated(variables, remedy):
    with pytest.raises(SetupError, match=remedy) as raised, only_variables(variables):
        checked_keyring(CoreSettings.load(), AccountSettings.load())
    assert "hush" not in str(raised.value)


async def test_the_probe_tells_a_bad_token_from_a_bad_url_and_a_missing_api(links):
    async def faults(**changed):
        return await probe(loaded(links.settings | changed))

    assert await probe(loaded({})) == {}
    assert await faults(**{URL: f"{links.url}/", TOKEN: f"{links.bearer}\n"}) == {
        "github": None,
        "claude": None,
    }
    assert TOKEN in (await faults(**{TOKEN: "wrong"}))["github"]
    assert URL in (await faults(**{URL: f"{links.url}/elsewhere"}))["github"]
    links.broken = {"github": None, "claude": 404}
    found = await faults()
    assert "does not answer" in found["github"] and "no API for claude" in found["claude"]


async def test_a_subject_stays_one_value_and_plain_http_passes_no_proxy(links, monkeypatch):
    client, subject = GatewayClient.of(loaded(links.settings)), "é a+b&mode=login&subject=bob#%41"
    token = links.store("claude", subject)
    with LinkApi() as proxy:
        proxy.broken["claude"] = 502
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "example.invalid")

        assert (await client.token("claude", subject)).value == token


@pytest.mark.parametrize(
    "answer", [{"token": ["hush"]}, {"token": "hush\0"}, {"token": "hush" * 70_000}, 302]
)
async def test_an_unusable_answer_is_an_error_that_does_not_quote_it(links, answer):
    links.broken["claude"] = answer
    with pytest.raises(GatewayError) as raised:
        await GatewayClient.of(loaded(links.settings)).token("claude", "ada")
    assert "hush" not in str(raised.value) and raised.value.__cause__ is None


def test_new_links_are_made_here_for_a_provider_that_has_oauth_of_our_own():
    configured = {"github": {"client_id": "abc"}, "claude": {"env_var": "CLAUDE"}, "jira": {}}
    settings = loaded({"AGENT_LINK_PROVIDERS": json.dumps(configured)})

    providers = providers_from(settings.agent_link_providers, gateway=True).values()

    assert [each.name for each in providers if each.at_gateway] == ["github", "claude", "claude-remote"]
    assert [each.name for each in providers if each.links_at_gateway] == ["claude", "claude-remote"]
