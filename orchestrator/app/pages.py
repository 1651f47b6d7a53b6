"""The pages under `/sessions`."""

from typing import TYPE_CHECKING

from fastapi import FastAPI

from orchestrator.app.services import Parts
from orchestrator.settings.pages import PageSettings
from orchestrator.store.sign_ins import SignOutErased
from orchestrator.web.context import Door
from orchestrator.web.pages import (
    accounts,
    approvals,
    catalog,
    conversations,
    login,
    operators,
    sharing,
    usage,
)
from orchestrator.web.pages.app import mount
from orchestrator.web.pages.drafts import Drafts
from orchestrator.web.pages.screens import Screens
from orchestrator.web.pages.sign_ins import SignIns
from orchestrator.web.pages.site import PREFIX, Site

if TYPE_CHECKING:
    from orchestrator.web.pages.oidc import Issuer


async def wire(parts: Parts) -> None:
    settings = PageSettings.load()
    issuer = _issuer(parts, settings)
    sign_ins = SignIns(
        parts.database, parts.identity, settings.agent_pages_sign_in_seconds, issuer.renew if issuer else None
    )
    parts.journals.members.append(SignOutErased())

    def add(app: FastAPI, door: Door) -> None:
        site = Site(door, settings, sign_ins)
        screens = Screens(site, Drafts(parts.bus), app.state.closing)
        routers = [
            login.router(site, issuer),
            conversations.router(site, screens),
            sharing.router(site, screens),
            approvals.router(site),
            accounts.router(site, parts.accounts),
            catalog.router(site),
            usage.router(site),
            operators.router(site, screens),
        ]
        mount(app, site, routers)

    parts.routes.append(add)


def _issuer(parts: Parts, settings: PageSettings) -> "Issuer | None":
    if (client_id := settings.agent_pages_client_id) is None:
        return None
    assert parts.identity.oidc, "PageSettings has checked"
    from orchestrator.web.pages.oidc import Issuer

    return Issuer(
        parts.identity.oidc, settings, client_id, f"{parts.settings.public_url}{PREFIX}/oidc/callback"
    )
