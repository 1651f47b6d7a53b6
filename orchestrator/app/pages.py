"""Builds the pages under `/sessions`."""

from typing import TYPE_CHECKING

from fastapi import FastAPI

from orchestrator.app.services import Services
from orchestrator.conversations.indexer import Indexer
from orchestrator.conversations.lists import Lists
from orchestrator.conversations.sharing import Shares
from orchestrator.identity.sign_ins import SignIns
from orchestrator.settings.pages import PageSettings
from orchestrator.web.context import ApiContext
from orchestrator.web.pages import (
    accounts,
    approvals,
    audit,
    catalog,
    conversations,
    downloads,
    link_callback,
    lists,
    login,
    operators,
    overview,
    schedules,
    sharing,
    takeovers,
    usage,
)
from orchestrator.web.pages.app import mount
from orchestrator.web.pages.context import PREFIX, PageContext
from orchestrator.web.pages.drafts import Drafts
from orchestrator.web.pages.renderer import TurnRenderer

if TYPE_CHECKING:
    from orchestrator.web.pages.oidc import Issuer


def add_pages(app: FastAPI, context: ApiContext, services: Services) -> None:
    settings = PageSettings.load()
    issuer = _issuer(context, settings)
    renew = issuer.renew if issuer else None
    sign_ins = SignIns(services.database, context.identity, settings.agent_pages_sign_in_seconds, renew)
    pages = PageContext(context, sign_ins, Shares(services.database, settings.agent_pages_share_seconds))
    renderer = TurnRenderer(pages, Drafts(services.bus), app.state.closing)
    routers = [
        lists.router(pages, Lists(context.conversations, Indexer(services.database))),
        conversations.router(pages, renderer),
        sharing.router(pages),
        approvals.router(pages),
        accounts.router(pages, services.accounts),
        schedules.router(pages, services.schedules),
        catalog.router(pages),
        usage.router(pages),
        audit.router(pages),
        overview.router(pages),
        operators.router(pages, renderer),
        takeovers.router(pages),
    ]
    open_routers = [login.router(pages, issuer), sharing.links(pages, renderer), downloads.router(pages)]
    mount(app, pages, routers, open_routers)
    app.include_router(link_callback.router(pages, services.accounts))


def _issuer(context: ApiContext, settings: PageSettings) -> "Issuer | None":
    if (client_id := settings.agent_pages_client_id) is None:
        return None
    assert context.identity.oidc, "PageSettings has checked"
    from orchestrator.web.pages.oidc import Issuer

    return Issuer(
        context.identity.oidc, settings, client_id, f"{context.settings.public_url}{PREFIX}/oidc/callback"
    )
