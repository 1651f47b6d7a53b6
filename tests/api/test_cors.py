import httpx
import pytest

from orchestrator.errors import SetupError
from orchestrator.settings.base import only_variables
from orchestrator.settings.clients import ClientSettings

SHOP = "https://shop.example.com"
ASKING = {
    "access-control-request-method": "POST",
    "access-control-request-headers": "authorization,x-session-id",
}


def origins(text):
    with only_variables({"AGENT_CORS_ORIGINS": text}):
        return ClientSettings.load().cors_origins


@pytest.fixture
def allowed(app_settings):
    app_settings["AGENT_CORS_ORIGINS"] = SHOP


async def answer(app, method, path, origin, **headers):
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url="http://agent") as client:
        return await client.request(method, path, headers={"origin": origin, **headers})


async def test_no_origin_is_allowed_by_default(app):
    response = await answer(app, "OPTIONS", "/v1/responses", SHOP, **ASKING)

    assert "access-control-allow-origin" not in response.headers


async def test_a_named_origin_may_send_a_token_and_read_any_error(allowed, app):
    app.get("/v1/crash")(lambda: 1 / 0)
    asked = await answer(app, "OPTIONS", "/v1/responses", SHOP, **ASKING)
    refused = await answer(app, "POST", "/v1/responses", SHOP)
    crashed = await answer(app, "GET", "/v1/crash", SHOP)

    assert (asked.status_code, refused.status_code, crashed.status_code) == (200, 401, 500)
    assert crashed.json()["error"]["code"] == "internal_error"
    assert asked.headers["access-control-allow-headers"] == "authorization,x-session-id"
    for response in (asked, refused, crashed):
        assert response.headers["access-control-allow-origin"] == SHOP
        assert "access-control-allow-credentials" not in response.headers


@pytest.mark.parametrize(
    ("origin", "path"),
    [
        (f"{SHOP}.example.org", "/invoke"),
        ("null", "/invoke"),
        (SHOP, "/sessions/sign-in"),
        (SHOP, "/metrics"),
    ],
)
async def test_other_origins_the_pages_and_the_metrics_stay_closed(allowed, app, origin, path):
    for method, headers in (("OPTIONS", ASKING), ("GET", {})):
        assert (
            "access-control-allow-origin" not in (await answer(app, method, path, origin, **headers)).headers
        )


def test_origins_are_taken_as_people_type_them():
    typed = " HTTPS://Shop.Example.com:443/ ,http://localhost:3000, tauri://localhost,http://[::1]:80,"

    assert origins(typed) == (SHOP, "http://localhost:3000", "tauri://localhost", "http://[::1]")


@pytest.mark.parametrize(
    "text",
    ["*", "https://*.example.com", "shop.example.com", "localhost:3000", f"{SHOP}/app", "null", "http://a:b"],
)
def test_what_is_no_origin_is_refused(text):
    with pytest.raises(SetupError, match=r"AGENT_CORS_ORIGINS: .*origin"):
        origins(text)
