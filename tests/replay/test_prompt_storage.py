"""What the record of prompts costs the store, and when its shared parts go."""

import pytest
from sqlalchemy import event, func, select

from e2e.harness.model import ScriptedModel
from e2e.providers import Anthropic
from engines import clock
from engines.loop.values import Message, Prompt
from engines.ports import ignore
from orchestrator.errors import NotFound
from orchestrator.example import EXAMPLE_DIR
from orchestrator.model.building import build
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.registry import NO_CAPS
from orchestrator.store import prompts
from orchestrator.store.prompt_tables import prompt_parts
from orchestrator.store.tables import messages, turns
from orchestrator.testing.opening import open_sandbox
from orchestrator.testing.sandbox import DEFAULT_CALLER

DAY = 86400


@pytest.fixture
async def box(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with ScriptedModel() as model:
        settings = {"AGENT_MODEL": "scripted", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "key"}
        async with open_sandbox(EXAMPLE_DIR, real_model=True, settings=settings) as box:
            yield box


async def prompt_of(box, session):
    conversations = box.services.conversations
    record = await conversations.conversation(DEFAULT_CALLER, session)
    [turn] = await conversations.turns(record.id, record.turn_count - 1, 1)
    return await conversations.messages.prompt(await conversations.messages.find_prompt(turn.id, 1))


async def test_a_later_prompt_takes_no_more_room_than_an_early_one_and_no_statement(box):
    database, statements = box.services.database, []
    await box.say("Hello.", session="first")
    event.listen(database.engine, "before_cursor_execute", lambda _, __, text, *rest: statements.append(text))

    for number in range(12):
        await box.say(f"Message {number}. " * 100)

    assert statements and not [text for text in statements if "prompt_parts" in text]
    sizes = await database.read(lambda c: c.scalars(select(func.length(turns.c.progress))).all())
    assert max(sizes) < min(sizes) + 20
    assert len((await prompt_of(box, "test")).messages) == 24


async def test_the_catalog_s_parts_last_as_long_as_a_conversation_may_need_them(box, monkeypatch):
    database, conversations = box.services.database, box.services.conversations

    async def prune_without(session):
        await conversations.erase((await conversations.conversation(DEFAULT_CALLER, session)).id)
        await database.write(prompts.prune)
        return await database.read(lambda c: c.scalars(select(prompt_parts.c.body)).all())

    for session, days in (("other", 0), ("old", 0), ("new", 5)):
        monkeypatch.setattr(clock, "offset", days * DAY)
        await box.say("Hello.", session=session)
    old, new = await prompt_of(box, "old"), await prompt_of(box, "new")

    assert old.messages[0] != new.messages[0]
    before = await prune_without("other")
    assert await prompt_of(box, "old") == old
    assert len(await prune_without("old")) == len(before) - 1
    assert await prompt_of(box, "new") == new
    monkeypatch.setattr(clock, "offset", 8 * DAY)
    assert await prune_without("new") == []


async def test_a_prompt_whose_messages_have_changed_is_not_passed_off_as_exact(box):
    await box.say("Hello.")
    await box.services.database.write(lambda c: c.execute(messages.update().values(body='{"role": "user"}')))

    with pytest.raises(NotFound, match="no longer stored"):
        await prompt_of(box, "test")


async def test_the_options_are_those_that_the_provider_was_left_with():
    thinking = {"type": "enabled", "budget_tokens": 1024}
    options = {"thinking": thinking, "extra_headers": {"X-Key": "secret"}, "metadata": {"user_id": "secret"}}
    with Anthropic(model="claude-haiku-4-5") as server:
        endpoint = Endpoint(
            "smart", "anthropic", server.model, base_url=server.url, api_key=server.key, options=options
        )
        [model] = build(endpoint, 10_000, NO_CAPS)
        script = server.script("Hello.")
        prompt = Prompt((Message("user", f"Hi. {script}"),), options={"temperature": 0.3, "max_tokens": 3000})
        await model.reply(prompt, ignore, ignore)
        await model.close()

    [sent], [request] = prompt.sent, script.requests
    assert "temperature" not in request.body and request.header("X-Key") == "secret"
    assert sent.options == {
        "thinking": thinking,
        "max_tokens": 3000,
        "metadata": {"user_id": "(not recorded)"},
    }
