"""`/v1/conversations`: a conversation of ours, with a list of items that the client can read and change."""

import secrets
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from engines import clock
from engines.loop.values import Caller, Json
from orchestrator.conversations import item_lists
from orchestrator.conversations.item_lists import ItemList
from orchestrator.errors import NotFound
from orchestrator.store import queue
from orchestrator.web.context import ApiContext, ListOf
from orchestrator.web.openai.responses.intake import open_list, resolved
from orchestrator.web.openai.responses.items import Item, as_stored
from orchestrator.web.openai.responses.request import Labels

T = TypeVar("T")
MAX_ITEMS = 1000


class NewConversation(BaseModel):
    items: ListOf[Item] | None = Field(None, max_length=MAX_ITEMS)
    metadata: Labels | None = None


class NewLabels(BaseModel):
    metadata: Labels | None


class NewItems(BaseModel):
    items: ListOf[Item] = Field(max_length=MAX_ITEMS)


class ConversationObject(BaseModel):
    id: str
    object: Literal["conversation"] = "conversation"
    created_at: int
    metadata: dict[str, str]


class DeletedConversation(BaseModel):
    id: str
    object: Literal["conversation.deleted"] = "conversation.deleted"
    deleted: bool = True


class ItemPage(BaseModel):
    object: Literal["list"] = "list"
    data: list[dict[str, Any]]
    first_id: str | None
    last_id: str | None
    has_more: bool


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(prefix="/v1/conversations", tags=["openai"])
    intake, database = api.conversations.intake, api.conversations.database

    async def within(caller: Caller, session_id: str, work: Callable[[Connection, ItemList], T]) -> T:
        return await database.write(
            lambda connection: work(connection, open_list(connection, caller, session_id))
        )

    def append(connection: Connection, caller: Caller, to: ItemList, items: list[Item]) -> list[Json]:
        # A client may keep its items here and run its turns apart. That is not silence.
        alive = {"status": queue.OPEN, "silence_deadline": clock.now() + intake.session_ttl}
        connection.execute(queue.SET_CONVERSATION, {"key": to.conversation_id, **alive})
        queue.mark_due(connection, to.conversation_id)
        return item_lists.append(
            connection, to, [as_stored(item) for item in resolved(connection, caller, items)]
        )

    @routes.post("")
    async def create_conversation(request: Request) -> ConversationObject:
        """Its id is also its session id."""
        caller = await api.caller(request)
        body, _ = await api.body(request, NewConversation)
        session_id = f"conv_{secrets.token_hex(16)}"

        def create(connection: Connection) -> ItemList:
            conversation_id = intake.add_conversation(connection, caller.subject, session_id, one_off=True)
            item_lists.create(connection, conversation_id, body.metadata or {})
            item_list = open_list(connection, caller, session_id)
            append(connection, caller, item_list, body.items or [])
            return item_list

        return _view(await database.write(create))

    @routes.get("/{conversation_id}")
    async def read_labels(request: Request, conversation_id: str) -> ConversationObject:
        return _view(await database.write(open_list, await api.caller(request), conversation_id))

    @routes.post("/{conversation_id}")
    async def set_labels(request: Request, conversation_id: str) -> ConversationObject:
        caller = await api.caller(request)
        labels = (await api.body(request, NewLabels))[0].metadata or {}

        def relabel(connection: Connection, item_list: ItemList) -> ConversationObject:
            item_lists.relabel(connection, item_list, labels)
            return _view(item_list).model_copy(update={"metadata": labels})

        return await within(caller, conversation_id, relabel)

    @routes.delete("/{conversation_id}")
    async def delete_conversation(request: Request, conversation_id: str) -> DeletedConversation:
        """Cancel what is running, and erase the conversation with its items and responses."""
        item_list = await database.write(open_list, await api.caller(request), conversation_id)
        await api.conversations.erase(item_list.conversation_id)
        return DeletedConversation(id=conversation_id)

    @routes.post("/{conversation_id}/items")
    async def add_items(request: Request, conversation_id: str) -> ItemPage:
        """The model reads them in the conversation's next turn."""
        caller = await api.caller(request)
        body, _ = await api.body(request, NewItems)
        added = await within(caller, conversation_id, lambda db, to: append(db, caller, to, body.items))
        return _page(added, has_more=False)

    @routes.get("/{conversation_id}/items")
    async def list_items(
        request: Request,
        conversation_id: str,
        after: str | None = None,
        limit: Annotated[int, Query(ge=1, le=100)] = 20,
        order: Literal["asc", "desc"] = "desc",
    ) -> ItemPage:
        def read(connection: Connection, item_list: ItemList) -> list[Json]:
            if after:
                _item(connection, item_list, after)
            return item_lists.page(connection, item_list, after, order == "desc", limit + 1)

        found = await within(await api.caller(request), conversation_id, read)
        return _page(found[:limit], has_more=len(found) > limit)

    @routes.get("/{conversation_id}/items/{item_id}")
    async def read_item(request: Request, conversation_id: str, item_id: str) -> dict[str, Any]:
        return await within(await api.caller(request), conversation_id, lambda db, of: _item(db, of, item_id))

    @routes.delete("/{conversation_id}/items/{item_id}")
    async def delete_item(request: Request, conversation_id: str, item_id: str) -> ConversationObject:
        def remove(connection: Connection, item_list: ItemList) -> ConversationObject:
            _item(connection, item_list, item_id)
            item_lists.remove(connection, item_list, item_id)
            return _view(item_list)

        return await within(await api.caller(request), conversation_id, remove)

    return routes


def _item(connection: Connection, item_list: ItemList, item_id: str) -> Json:
    if item_id.isprintable() and (item := item_lists.get(connection, item_list, item_id)):
        return item
    raise NotFound("The conversation has no such item.")


def _view(item_list: ItemList) -> ConversationObject:
    return ConversationObject(
        id=item_list.session_id, created_at=int(item_list.created_at), metadata=item_list.labels
    )


def _page(items: list[Json], has_more: bool) -> ItemPage:
    first, last = (items[0]["id"], items[-1]["id"]) if items else (None, None)
    return ItemPage(data=items, first_id=first, last_id=last, has_more=has_more)
