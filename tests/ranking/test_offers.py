"""What is offered from a catalog that is too large to offer whole."""

import asyncio
from types import SimpleNamespace

import pytest
from aiohttp import web

from benchmarks.recall.samples import descriptions, requests
from engines.loop.tool_selection import ToolQuery
from engines.loop.values import Caller
from orchestrator.catalog.entries import Skill, Tool
from orchestrator.catalog.snapshot import Catalog
from orchestrator.selection.embeddings import MAX_ANSWER_BYTES, Embeddings
from orchestrator.selection.selector import CatalogSelector
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.ranking import RankingSettings


def tool(name, description, role="customer"):
    return Tool(name=name, description=description, allowed_roles=(role,))


FILLERS = [tool(f"widget-{number}", f"Polish widget {number}.") for number in range(60)]


class Shop:
    def __init__(self, *entries, embeddings=None):
        self.current = Catalog(entries)
        self.offers = CatalogSelector(self, None, RankingSettings(_env_file=None), embeddings)

    async def offered(self, request, earlier="", recent=(), skills=()):
        self.offer = await self.offers.select(
            ToolQuery(Caller("ann", ("customer",)), None, skills, recent, request, earlier)
        )
        return [spec.name for spec in self.offer.tools]

    async def found(self, query):
        need = ToolQuery(Caller("ann", ("customer",)), None, (), (), "", "")
        return [spec.name for spec in await self.offers.search(need, query)]


async def test_only_what_the_caller_sees_counts_towards_the_limit():
    others = [tool(f"other-{number}", "Polish.", "manager") for number in range(100)]
    at_the_limit, past_it = Shop(*FILLERS[:40], *others), Shop(*FILLERS[:41], *others)

    assert len(await at_the_limit.offered("hello")) == 40 and not at_the_limit.offer.searchable
    assert await past_it.offered("hello") == [] and past_it.offer.searchable


async def test_better_matches_that_the_caller_may_not_use_take_no_place():
    others = [tool(f"refund-{number}", "Refund an order.", "manager") for number in range(100)]
    shop = Shop(*FILLERS, *others, tool("ask", "Ask somebody in the back office about a possible refund."))

    assert await shop.offered("refund my order") == await shop.found("refund an order") == ["ask"]
    assert set(await shop.found("refund-7")) == {"ask", "widget-7"}
    assert await shop.offered("", recent=("refund-7", "gone")) == []


@pytest.mark.parametrize(
    ("name", "description", "request_text"),
    [
        ("a", "Cancels subscriptions.", "CANCELLING my subscription"),
        ("lookUpInvoice", "Finds one.", "my invoice"),
        ("a", "Réserver un café.", "reserver"),
        ("a", "查询订单的状态", "我的订单在哪里"),
        ("a", "Вернуть заказ", "где мой заказ?"),
        ("a", "Translates text.", "lorem " * 50_000 + "translate that"),
    ],
    ids=["stems", "camel case", "accents", "no spaces", "cyrillic", "after a long paste"],
)
async def test_words_match_as_people_write_them(name, description, request_text):
    assert await Shop(*FILLERS, tool(name, description)).offered(request_text) == [name]


async def test_the_message_before_and_the_tools_in_use_keep_their_places():
    shop = Shop(*FILLERS, tool("refund", "Refund an order."), tool("track", "Find a parcel."))
    recent = ("track", *(each.name for each in FILLERS))

    offered = await shop.offered("polish every widget", earlier="I want a refund", recent=recent)

    assert {"refund", "track"} <= set(offered) and 20 < len(offered) <= 40


async def test_a_held_back_tool_is_found_through_its_skill_and_then_stays():
    policy = Skill(name="policy", description="The rules.", markdown="Be fair.", tool_refs=("refund",))
    shop = Shop(*FILLERS, tool("refund", "Refund an order."), policy)

    assert await shop.offered("refund me") == await shop.found("refund") == ["policy"]
    assert await shop.offered("hello", skills=("policy",), recent=("policy",)) == ["refund"]


async def test_a_new_snapshot_is_ranked_at_once():
    shop = Shop(*FILLERS)
    assert await shop.offered("refund me") == []

    shop.current = Catalog([*FILLERS, tool("refund", "Refund an order.")])

    assert await shop.offered("refund me") == ["refund"]


def test_every_labelled_request_names_one_of_500_tools():
    tools, reported, tuning = descriptions(), requests(tuning=False), requests(tuning=True)

    assert (len(tools), len(reported), len(tuning)) == (500, 150, 50)
    assert {name for name, _ in reported + tuning} <= tools.keys()


class Meanings:
    """An embedding server that knows one pair of synonyms."""

    def __init__(self):
        self.texts, self.keys, self.answer, self.size = [], set(), None, 2

    async def handle(self, request):
        texts = (await request.json())["input"]
        self.texts += texts
        self.keys.add(request.headers.get("Authorization"))
        if self.answer:
            return await self.answer()
        vectors = [[3, 0] if "Refund" in text or "money back" in text else [0, 2] for text in texts]
        data = [
            {"index": at, "embedding": vector + [0] * (self.size - 2)} for at, vector in enumerate(vectors)
        ]
        return web.json_response({"data": data[::-1]})


@pytest.fixture
async def shop():
    meanings, app = Meanings(), web.Application()
    app.router.add_post("/v1/embeddings", meanings.handle)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    settings = {
        "agent_embedding_model": "m",
        "agent_embedding_base_url": url,
        "agent_embedding_api_key": None,
    }
    chat = ModelSettings(_env_file=None, openai_api_key="key-of-another-server")
    embeddings = Embeddings(RankingSettings(_env_file=None, **settings), chat)
    shop = Shop(*FILLERS, tool("zefund", "Refund an order."), embeddings=embeddings)
    shop.meanings = meanings
    watching = asyncio.create_task(embeddings.watch(shop))
    await by_meaning(shop)
    yield shop
    watching.cancel()
    await embeddings.close()
    await runner.cleanup()


async def by_meaning(shop, request="money back"):
    async with asyncio.timeout(60):
        while await shop.found(request) == []:
            await asyncio.sleep(0.02)
    assert (await shop.found(request))[0] == "zefund"


async def test_each_text_is_embedded_once_and_the_chat_key_stays_with_its_server(shop):
    shop.current = Catalog([*shop.current.entries.values(), tool("new", "Is new.")])

    async with asyncio.timeout(60):
        while "new: Is new." not in shop.meanings.texts:
            await asyncio.sleep(0.02)
    assert "zefund" in await shop.offered("money back")
    assert len([text for text in shop.meanings.texts if ":" in text]) == 62
    assert shop.meanings.keys == {None}


async def test_tools_that_are_listed_for_one_user_have_no_vectors_and_rank_by_their_words():
    async def scores(request):
        # Many models find any two texts this much alike.
        return {each.name: 0.7 for each in FILLERS} | {"widget-0": 0.85}

    shop = Shop(*FILLERS, embeddings=SimpleNamespace(scores=scores))
    theirs = [tool("find", "Search wiki pages."), tool("edit", "Change wiki text."), tool("mail", "Send it.")]

    async def for_caller(caller):
        return Catalog([*FILLERS, *theirs])

    shop.for_caller = for_caller

    assert (await shop.found("search wiki pages"))[:3] == ["find", "widget-0", "edit"]
    assert "mail" not in await shop.offered("search wiki pages")


async def failing():
    return web.Response(status=503)


async def nonsense():
    return web.json_response({"data": [{"embedding": "no"}]})


async def too_large():
    return web.Response(body=b'{"data": [{"embedding": [3, 0]}]}' + b" " * MAX_ANSWER_BYTES)


@pytest.mark.parametrize(
    "answer", [failing, nonsense, asyncio.Event().wait, too_large], ids=["503", "nonsense", "silence", "size"]
)
async def test_an_outage_costs_one_request_and_ranking_by_words_goes_on(shop, answer):
    shop.meanings.answer = answer

    for number in "abc":
        assert await shop.offered(f"refund request {number}x") == ["zefund"]
    assert len([text for text in shop.meanings.texts if "request" in text]) <= 1

    shop.meanings.answer = None
    await by_meaning(shop, "money back, please")


async def test_the_catalog_is_embedded_again_for_a_model_of_another_size(shop):
    shop.meanings.size = 5

    await by_meaning(shop, "money back, please")
