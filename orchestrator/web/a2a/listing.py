"""`ListTasks`: its filters and its pages."""

import re
from contextlib import suppress
from dataclasses import replace

from a2a.types import ListTasksRequest, ListTasksResponse, TaskState
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE, MAX_LIST_TASKS_PAGE_SIZE

from engines.loop.values import Caller
from orchestrator.conversations.values import ListPlace, SagaFilter
from orchestrator.errors import NotFound, RequestError
from orchestrator.web.a2a.files import FileParts
from orchestrator.web.a2a.messages import session_id_of
from orchestrator.web.a2a.tasks import STATES, task_of
from orchestrator.web.context import ApiContext

MAX_PAGE_BYTES = 8 * 1024 * 1024
"""A page ends early, with the task that takes it past this."""

_PAGE_TOKEN = re.compile(r"(\d{1,12}\.\d{1,20})/(turn-[0-9a-f]{1,64})")
_FILTERS = {state: SagaFilter(status=status) for status, state in STATES.items()} | {
    TaskState.TASK_STATE_UNSPECIFIED: SagaFilter(),
    TaskState.TASK_STATE_INPUT_REQUIRED: SagaFilter(status="waiting", only_links=False),
    TaskState.TASK_STATE_AUTH_REQUIRED: SagaFilter(status="waiting", only_links=True),
}


async def page_of(
    api: ApiContext, caller: Caller, files: FileParts, params: ListTasksRequest, history_length: int
) -> ListTasksResponse:
    size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    if not 1 <= size <= MAX_LIST_TASKS_PAGE_SIZE:
        raise RequestError(f"pageSize: it is from 1 to {MAX_LIST_TASKS_PAGE_SIZE}.")
    page = ListTasksResponse(page_size=size)
    if (wanted := _FILTERS.get(params.status)) is None:  # No task of ours is ever in that state.
        return page
    wanted = replace(wanted, session_id=session_id_of(params.context_id))
    if params.HasField("status_timestamp_after"):
        wanted = replace(wanted, changed_since=params.status_timestamp_after.ToMicroseconds() / 1e6)
    places, page.total_size = await api.sagas.newest(caller, wanted, _place_of(params.page_token), size + 1)
    page_bytes = 0
    for count, (changed_at, task_id) in enumerate(places[:size], 1):
        with suppress(NotFound):  # It has just been erased.
            saga = await api.sagas.get(caller, task_id)
            task = await task_of(saga, files, history_length, with_artifacts=params.include_artifacts)
            page.tasks.append(task)
            page_bytes += task.ByteSize()
        if count < len(places) and (count == size or page_bytes > MAX_PAGE_BYTES):
            page.next_page_token = f"{changed_at!r}/{task_id}"
            break
    return page


def _place_of(page_token: str) -> ListPlace | None:
    if not page_token:
        return None
    if not (found := _PAGE_TOKEN.fullmatch(page_token)):
        raise RequestError("pageToken: give the nextPageToken of the page before.")
    return float(found[1]), found[2]
