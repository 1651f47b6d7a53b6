"""The pages under `/sessions`."""

from typing import TYPE_CHECKING

from fastapi import FastAPI

from orchestrator.api.door import Door
from orchestrator.pages import (
    accounts,
    approvals,
    catalog,
    conversations,
    entrance,
    oversight,
    sharing,
    usage,
)
from orchestrator.pages.app import mount
from orchestrator.pages.drafts import Drafts
from orchestrator.pages.screens import Screens
from orchestrator.pages.sign_ins import SignIns
from orchestrator.pages.site import PREFIX, Site
from orchestrator.settings.pages import PageSettings
from orchestrator.store.sign_ins import SignOutErased
from orchestrator.wiring.parts import Parts

if TYPE_CHECKING:
    from orchestrator.pages.oidc import Issuer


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
            entrance.router(site, issuer),
            conversations.router(site, screens),
            sharing.router(site, screens),
            approvals.router(site),
            accounts.router(site, parts.accounts),
            catalog.router(site),
            usage.router(site),
            oversight.router(site, screens),
        ]
        mount(app, site, routers)

    parts.routes.append(add)


def _issuer(parts: Parts, settings: PageSettings) -> "Issuer | None":
    if (client_id := settings.agent_pages_client_id) is None:
        return None
    assert parts.identity.oidc, "PageSettings has checked"
    from orchestrator.pages.oidc import Issuer

    return Issuer(
        parts.identity.oidc, settings, client_id, f"{parts.settings.public_url}{PREFIX}/oidc/callback"
    )
