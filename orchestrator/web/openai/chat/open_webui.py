"""What Open WebUI's requests mean. It sends the whole visible history, and that history is the truth."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from engines.loop.inputs import UserMessage
from engines.loop.submissions import HISTORY_PREFIX, Exchange, RequestInfo, Submission, without_spaces
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Message
from orchestrator.web.client_tools import Function
from orchestrator.web.transcripts import Transcript, drop_unpaired

CHAT_ID = "x-openwebui-chat-id"
TASK = "x-openwebui-task"
HEADERS = {
    "X-OpenWebUI-Chat-Id": "The conversation, which is made to fit `messages`.",
    "X-OpenWebUI-Task": "If not empty, the request is housekeeping: one model call, and no turn.",
}
CONTINUE = "Go on from exactly where your last reply stopped."

# It sends these unasked. Those that a user switches on in the chat, such as `search_web`, are not listed.
BUILT_IN = frozenset(
    """
    add_memory ask_user calculate_timestamp create_automation create_calendar_event create_skill create_tasks
    delegate_task delete_automation delete_calendar_event delete_memory get_current_timestamp list_automations
    list_knowledge_bases list_memories list_memory_paths notify query_knowledge_bases read_memory_path
    replace_memory_content replace_note_content search_calendar_events search_channel_messages search_channels
    search_chats search_knowledge_bases search_memories search_notes timer toggle_automation update_automation
    update_calendar_event update_memory update_task view_channel_message view_channel_thread view_chat
    view_note write_note
    """.split()  # noqa: SIM905
)
# These come unasked only beside `list_knowledge_bases`. Without it, knowledge was attached to the model.
KNOWLEDGE = frozenset(
    {"grep_knowledge_files", "query_knowledge_files", "search_knowledge_files", "view_knowledge_file"}
)

_OTHER_TASKS = (
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
)
_ATTACHED = re.compile(r"\A\s*<attached_files>.*?</attached_files>", re.DOTALL)


def is_sender(headers: Mapping[str, str]) -> bool:
    return CHAT_ID in headers or "x-openwebui-user-jwt" in headers or "x-openwebui-user-id" in headers


def is_housekeeping(headers: Mapping[str, str], transcript: Transcript, streamed: bool, tools: bool) -> bool:
    """Whether the request wants a title, tags or the like, and not a turn."""
    if (task := headers.get(TASK)) is not None:
        return bool(task)
    if tools or transcript.earlier or not isinstance(text := transcript.content, str):
        return False
    if not text.startswith("### Task:"):
        choosing_tools = not streamed and transcript.instructions.startswith("Available Tools:")
        return (choosing_tools or text.startswith(_OTHER_TASKS)) and is_sender(headers)
    # Once a file is attached, a real turn opens with the same words.
    if text.rfind("</context>") > text.rfind("</chat_history>"):
        return False
    return "</chat_history>" in text or (not streamed and is_sender(headers))


def without_built_ins(functions: list[Function], keep: Collection[str]) -> list[Function]:
    if "*" in keep:
        return functions
    unasked = BUILT_IN | KNOWLEDGE if any(f.name == "list_knowledge_bases" for f in functions) else BUILT_IN
    return [function for function in functions if function.name in keep or function.name not in unasked]


def submission(transcript: Transcript, caller: Caller, setup: RequestOptions, chat_id: str) -> Submission:
    """The submission for a chat. It has a fingerprint only if it brings a new message from the user."""
    earlier, content, results = drop_unpaired(transcript.earlier), transcript.content, transcript.results()
    typed = _typed_text(Message("user", content or ""))
    if chat_id.startswith(("temporary:", "local:")):
        # All the temporary chats of one browser tab share an id.
        first = next((_typed_text(message) for message in earlier if message.role == "user"), typed)
        chat_id = f"{chat_id[:200]}:{hashlib.sha256(first.encode()).hexdigest()[:16]}"
    plain = Submission(
        caller, chat_id, UserMessage(content, setup), tool_results=results, client_history=earlier
    )
    if results and not typed:
        return plain
    if content is None:
        return replace(plain, message=UserMessage(CONTINUE, setup))
    exchanges, fingerprint = _exchanges(caller, chat_id, earlier, typed)
    request, wait_ids = RequestInfo(fingerprint=fingerprint), replace(transcript, content=typed).wait_ids()
    return replace(plain, request=request, typed_text=typed, wait_ids=wait_ids, exchanges=exchanges)


def _typed_text(message: Message) -> str:
    """A message's text, without what Open WebUI puts before the newest and drops when it repeats it."""
    wrapper, found, rest = message.text.rpartition("</context>")
    return _ATTACHED.sub("", rest if found and "<context>" in wrapper else message.text).strip()


def _exchanges(
    caller: Caller, chat_id: str, earlier: tuple[Message, ...], typed: str
) -> tuple[tuple[Exchange, ...], str]:
    """The history's exchanges, and the new message's fingerprint. Calls, resent unreliably, are left out."""
    digest = hashlib.sha256(repr((caller.subject, caller.sender, chat_id)).encode())

    def digest_after(text: str) -> str:
        digest.update(repr(without_spaces(text)).encode())
        return HISTORY_PREFIX + digest.hexdigest()

    starts = [index for index, message in enumerate(earlier) if message.role == "user"]
    exchanges = []
    for start, end in zip(starts, [*starts[1:], len(earlier)], strict=False):
        reply = "".join([message.text for message in earlier[start:end] if message.role == "assistant"])
        exchanges.append(Exchange(digest_after(_typed_text(earlier[start])), reply, end))
        digest_after(reply)
    return tuple(exchanges), digest_after(typed)
