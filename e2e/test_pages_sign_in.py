"""Who stays signed in to the pages: at a real OIDC issuer, on two replicas, and across a restart."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from e2e.harness.browsing import Page, Reader
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique


@pytest.fixture(scope="module")
def site(new_module_stack, servers):
    """No engine takes part in signing in, so this is on the one that has replicas."""
    oauth = servers.oauth
    tool = count_tool("needs-tracker", identityProviders=["tracker"])
    stack = new_module_stack("temporal", start=False, apis=2, postgres=True, manifests=[tool])
    client = oauth.add_client(f"{stack.url}/sessions/oidc/callback")
    by_code, by_device = (
        oauth.add_client(f"{stack.url}/connections/callback"),
        oauth.add_client(device=True, public=True),
    )
    common = {"token_url": oauth.token_url, "user_url": oauth.user_url, "scopes": ["repo"]}
    providers = {
        "tracker": {
            **common,
            "client_id": by_device.id,
            "device_authorization_url": oauth.device_authorization_url,
        },
        "wiki": {
            **common,
            "client_id": by_code.id,
            "client_secret": by_code.secret,
            "authorization_url": oauth.authorization_url,
        },
    }
    stack.env |= {
        "AGENT_OIDC_ISSUER": oauth.issuer,
        "AGENT_OIDC_AUDIENCE": client.id,
        "AGENT_PAGES_CLIENT_ID": client.id,
        "AGENT_PAGES_CLIENT_SECRET": client.secret,
        "AGENT_PAGES_RENEW_SECONDS": 0.2,
        "AGENT_PUBLIC_URL": stack.url,
        "AGENT_LINK_PROVIDERS": json.dumps(providers),
        "IDENTITY_LINK_ENCRYPTION_KEY": "ab" * 32,
    }
    return stack.start()


def callback_for(reader: Reader, oauth, user: str, path: str = "/") -> str:
    start = next(href for href in reader.get(path).values("href") if "/oidc/start" in href)
    at_issuer = reader.http.get(start, follow_redirects=False).headers["location"]
    assert "code_challenge_method=S256" in at_issuer
    return oauth.authorize(at_issuer, user)


def test_an_oidc_sign_in_works_on_every_replica_until_the_issuer_ends_it(site, oauth):
    user, reader, stranger = oauth.add_user(roles=["operator"]), Reader(site.url), Reader(site.url)
    callback = callback_for(reader, oauth, user, "/audit")
    callback_for(stranger, oauth, user)
    assert "began in another browser" in stranger.get(callback).text

    page = reader.get(callback)
    assert (page.status, page.path, user in page.text) == (200, "/sessions/audit", True)
    assert not any(token in str(reader.http.cookies.values()) for token in oauth.tokens(user))
    eventually(lambda: reader.get(f"{site.apis[1].url}/sessions/all").status == 200, "the replica's keys")

    # The issuer revokes everything if a refresh token is used twice, so this fails unless they take turns.
    refreshes = oauth.requests()["/token/ refresh_token"]

    def refreshed_thrice() -> bool:
        with ThreadPoolExecutor(4) as tabs:
            pages = [*tabs.map(reader.get, [f"{api.url}/sessions/all" for api in site.apis] * 2)]
        assert {(each.status, each.path) for each in pages} == {(200, "/sessions/all")}
        return oauth.requests()["/token/ refresh_token"] >= refreshes + 3

    eventually(refreshed_thrice, "three refreshes")

    with oauth.outage():
        eventually(lambda: reader.get("/").status == 503, "the outage to show")
    assert reader.get("/audit").path == "/sessions/audit"

    oauth.add_user(user, roles=["customer"])
    eventually(lambda: reader.get("/audit").status == 403, "the role to be lost")
    oauth.revoke(user)
    eventually(lambda: reader.get("/").path == "/sessions/sign-in", "the sign-in to end")


def test_accounts_are_linked_from_the_page_and_a_share_never_shows_the_device_code(site, oauth):
    user, reader, session = oauth.add_user(), Reader(site.url), unique("session")
    leaving = reader.submit(reader.sign_in(site.customer.token, "/accounts"), "/accounts/wiki", do="authcode")
    page = reader.get(oauth.authorize(leaving.values("href")[-1], user))
    assert page.path == "/sessions/accounts" and f"as {user}" in page.text

    page = reader.submit(page, "/accounts/tracker", do="device")
    code = page.text.partition("enter the code ")[2].partition(",")[0]
    site.customer.ask(asking_for(Call("needs-tracker", label="linked")), session)
    own = reader.get(f"/c/{session}")
    shared = Reader(site.url).get(reader.submit(own, "/share", seconds=60).values("value")[-1])
    assert code and f"enter the code {code} within" in own.text
    assert "An account for needs-tracker" in shared.text and code not in shared.html


def test_a_restart_ends_streams_and_keeps_only_the_sign_ins_whose_tokens_stand(site):
    replica = site.apis[1]
    kept, revoked, erased = (Reader(replica.url) for _ in range(3))
    revoked.sign_in(site.manager.token)
    erased.sign_in(site.visitor.token)
    site.customer.ask("Hello", session := unique("session"))
    page = kept.sign_in(site.customer.token, f"/c/{session}")
    assert site.visitor.http.delete("/subjects/visitor-1").status_code == 200

    with kept.follow(page.values("data-events")[0]) as stream:
        next(stream)
        assert replica.terminate() == 0
        # Had the drain run out, the stream would have been cut off, and this would raise.
        assert not [name for name, _ in stream if name == "over"]
    del site.identities["manager-1"]
    site.start()

    assert "echo: Hello" in kept.get(f"/c/{session}").text
    assert revoked.get("/").path == erased.get("/").path == "/sessions/sign-in"


def test_behind_an_https_proxy_cookies_are_secure_links_keep_its_path_and_sign_ins_expire(new_stack):
    env = {"AGENT_PUBLIC_URL": "https://127.0.0.1/agents", "AGENT_PAGES_SIGN_IN_SECONDS": 0.01}
    stack = new_stack("langgraph", env=env)
    with httpx.Client(base_url=stack.url, trust_env=False) as proxy:
        page = Page(proxy.get("/sessions/sign-in"))
        assert all(path.startswith("/agents/sessions/static/") for path in page.values("src"))
        visit = {"cookie": page.response.headers["set-cookie"].partition(";")[0]}
        fields = page.form("sign-in")[1] | {"token": stack.customer.token}
        entered = proxy.post("/sessions/sign-in", data=fields, headers=visit)
        cookie = entered.headers["set-cookie"]
        assert entered.headers["location"] == "/agents/sessions/"
        assert cookie.startswith("__Host-") and "Secure" in cookie
        signed_in = {"cookie": cookie.partition(";")[0]}
        eventually(lambda: proxy.get("/sessions/", headers=signed_in).is_redirect, "the sign-in to expire")
