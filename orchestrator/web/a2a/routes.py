"""`/a2a`."""

from fastapi import APIRouter

from orchestrator.web.context import ApiContext


def router(api: ApiContext) -> APIRouter:
    return APIRouter()
