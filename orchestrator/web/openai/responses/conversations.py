"""`/v1/conversations`: a conversation of ours, with a list of items that the client can read and change."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from engines.loop.values import Caller, Json
from orchestrator.conversations.files import Attached
from orchestrator.conversations.item_lists import ItemList
from orchestrator.conversations.responses import Responses, Transaction
from orchestrator.web.context import ApiContext, CurrentCaller, JsonBody, ListOf, WithLists
from orchestrator.web.openai.responses import attachments
from orchestrator.web.openai.responses.items import Item, as_stored
from orchestrator.web.openai.responses.references import dereferenced
from orchestrator.web.openai.responses.request import Labels

T = TypeVar("T")
MAX_ITEMS = 1000


class _WithItems(WithLists):
    @classmethod
    def most_members(cls, headers: Mapping[str, str]) -> dict[str, int]:
        return {"items": MAX_ITEMS}


class NewConversation(_WithItems):
    items: ListOf[Item] | None = Field(None, max_length=MAX_ITEMS)
    metadata: Labels | None = None


class NewLabels(BaseModel):
    metadata: Labels | None


class NewItems(_WithItems):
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


PAGE_SIZE = 20
PageSize = Annotated[int, Query(ge=1, le=100)]


class ItemPage(BaseModel):
    object: Literal["list"] = "list"
    data: list[dict[str, Any]]
    first_id: str | None
    last_id: str | None
    has_more: bool


def router(api: ApiContext, responses: Responses) -> APIRouter:
    routes = APIRouter(prefix="/v1/conversations", tags=["openai"])

    async def within(caller: Caller, session_id: str, work: Callable[[ItemList], T]) -> T:
        return await responses.transact(caller, lambda tx: work(tx.open_list(session_id)))

    @routes.post("")
    async def create_conversation(
        caller: CurrentCaller, body: JsonBody[NewConversation]
    ) -> ConversationObject:
        """Make a conversation. Its id is also its session id."""
        attached = await api.conversations.files.attached(caller, attachments.carriers(body.items or []))

        def create(tx: Transaction) -> ConversationObject:
            _append(tx, item_list := tx.create_list(body.metadata or {}), body.items or [], attached)
            return _view(item_list)

        return await responses.transact(caller, create)

    @routes.get("/{conversation_id}")
    async def read_labels(caller: CurrentCaller, conversation_id: str) -> ConversationObject:
        return await within(caller, conversation_id, _view)

    @routes.post("/{conversation_id}")
    async def set_labels(
        caller: CurrentCaller, conversation_id: str, body: JsonBody[NewLabels]
    ) -> ConversationObject:
        return await within(caller, conversation_id, lambda of: _view(of.set_metadata(body.metadata or {})))

    @routes.delete("/{conversation_id}")
    async def delete_conversation(caller: CurrentCaller, conversation_id: str) -> DeletedConversation:
        """Cancel what is running, and erase the conversation with its items and responses."""
        await api.conversations.erase(await within(caller, conversation_id, lambda of: of.conversation_id))
        return DeletedConversation(id=conversation_id)

    @routes.post("/{conversation_id}/items")
    async def add_items(caller: CurrentCaller, conversation_id: str, body: JsonBody[NewItems]) -> ItemPage:
        """Add items. The model reads them in the conversation's next turn."""
        attached = await api.conversations.files.attached(caller, attachments.carriers(body.items))
        added = await responses.transact(
            caller, lambda tx: _append(tx, tx.open_list(conversation_id), body.items, attached)
        )
        return page_of(added, has_more=False)

    @routes.get("/{conversation_id}/items")
    async def list_items(
        caller: CurrentCaller,
        conversation_id: str,
        after: str | None = None,
        limit: PageSize = PAGE_SIZE,
        order: Literal["asc", "desc"] = "desc",
    ) -> ItemPage:
        return page_of(
            *await within(caller, conversation_id, lambda of: of.page(after, order == "desc", limit))
        )

    @routes.get("/{conversation_id}/items/{item_id}")
    async def read_item(caller: CurrentCaller, conversation_id: str, item_id: str) -> dict[str, Any]:
        return await within(caller, conversation_id, lambda of: of.get(item_id))

    @routes.delete("/{conversation_id}/items/{item_id}")
    async def delete_item(caller: CurrentCaller, conversation_id: str, item_id: str) -> ConversationObject:
        return await within(caller, conversation_id, lambda of: _view(of.remove(item_id)))

    return routes


def _append(tx: Transaction, to: ItemList, items: list[Item], attached: Attached) -> list[Json]:
    items = dereferenced(tx, attachments.with_references(items, attached.messages))
    return tx.append(to, [as_stored(item) for item in items], attached)


def _view(of: ItemList) -> ConversationObject:
    return ConversationObject(id=of.session_id, created_at=int(of.created_at), metadata=of.metadata)


def page_of(items: list[Json], has_more: bool) -> ItemPage:
    first, last = (items[0]["id"], items[-1]["id"]) if items else (None, None)
    return ItemPage(data=items, first_id=first, last_id=last, has_more=has_more)
