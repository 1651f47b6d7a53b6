"""The environment's certificates and proxies reach our calls, and their credentials reach no log."""

import ssl
from contextlib import AsyncExitStack

import aiohttp
import pytest
import trustme
from aiohttp import web
from yarl import URL

from orchestrator.errors import RequestError
from orchestrator.http_client import cause_of, session_for, trusted_certificates
from orchestrator.identity.oidc import OidcProvider
from orchestrator.settings.identity import IdentitySettings
from scripts.process import free_port


@pytest.fixture
async def serve(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    async def serve(tls=None, **response):
        """A server's address, and the requests that it has had."""
        requests = []

        async def handle(request):
            requests.append(request)
            return web.Response(**response)

        runner = web.ServerRunner(web.Server(handle))
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return f"127.0.0.1:{runner.addresses[0][1]}", requests

    async with AsyncExitStack() as cleanup:
        cleanup.callback(trusted_certificates.cache_clear)
        yield serve


async def get(url):
    trusted_certificates.cache_clear()
    try:
        async with session_for(URL(url), aiohttp.ClientTimeout(30)) as http, http.get(url) as response:
            return await response.text()
    except aiohttp.ClientError as error:
        return cause_of(error)


async def test_a_private_authority_is_trusted_once_the_environment_names_it(serve, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    address, _ = await serve(tls, text="trusted", headers={"Content-Security-Policy": "x" * 20_000})
    assert "CERTIFICATE_VERIFY_FAILED" in await get(f"https://{address}")

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert await get(f"https://{address}") == "trusted"


async def test_a_proxy_is_used_unless_the_host_is_exempt(serve, monkeypatch):
    (address, _), (proxy, _) = await serve(text="direct"), await serve(text="proxied")
    monkeypatch.setenv("ALL_PROXY", proxy)
    assert await get(f"http://{address}") == "proxied"

    for exempt in ("127.0.0.1", "localhost, *", "http://127.0.0.1", f"all://{address}", "127.0.0.1/32"):
        monkeypatch.setenv("NO_PROXY", exempt)
        assert await get(f"http://{address}") == "direct"

    monkeypatch.setenv("NO_PROXY", "https://127.0.0.1,localhost")
    assert await get(f"http://{address}") == "proxied"


async def test_a_cause_names_no_password(serve, monkeypatch):
    closed, (proxy, _) = f"127.0.0.1:{free_port()}", await serve(status=407)
    assert await get(f"http://ada:secret@{closed}") == "[Errno 111] Connection refused"

    monkeypatch.setenv("HTTPS_PROXY", f"http://ada:secret@{proxy}")
    assert await get(f"https://{closed}") == "status 407"


async def test_an_issuers_redirect_is_not_followed(serve, caplog):
    elsewhere, requests = await serve(text="{}")
    issuer, _ = await serve(status=302, headers={"Location": f"http://{elsewhere}"})
    provider = OidcProvider(IdentitySettings(agent_oidc_issuer=f"http://{issuer}", agent_oidc_audience="us"))

    with pytest.raises(RequestError):
        await provider.metadata()
    assert requests == [] and "status 302" in caplog.text
