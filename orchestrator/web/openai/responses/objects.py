"""The shapes of a response and of its items."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

Status = Literal["queued", "in_progress", "completed", "incomplete", "failed", "cancelled"]
ErrorCode = Literal["server_error", "invalid_prompt"]


class OutputText(TypedDict):
    type: Literal["output_text"]
    text: str
    annotations: list[Any]
    logprobs: list[Any]


class OutputMessage(TypedDict):
    type: Literal["message"]
    id: str
    role: Literal["assistant"]
    status: Literal["in_progress", "completed", "incomplete"]
    content: list[OutputText]


class OutputCall(TypedDict):
    type: Literal["function_call"]
    id: str
    call_id: str
    name: str
    namespace: NotRequired[str]
    arguments: str
    status: Literal["in_progress", "completed"]


class OutputCustomCall(TypedDict):
    type: Literal["custom_tool_call"]
    id: str
    call_id: str
    name: str
    namespace: NotRequired[str]
    input: str
    status: Literal["in_progress", "completed"]


class McpCallError(TypedDict):
    type: Literal["mcp_tool_execution_error"]
    content: list[dict[str, str]]


class OutputMcpCall(TypedDict):
    type: Literal["mcp_call"]
    id: str
    server_label: str
    name: str
    arguments: str
    approval_request_id: str | None
    status: Literal["in_progress", "completed", "incomplete", "failed"]
    output: str | None
    error: McpCallError | None


class OutputApprovalRequest(TypedDict):
    type: Literal["mcp_approval_request"]
    id: str
    server_label: str
    name: str
    arguments: str


class OutputCompaction(TypedDict):
    type: Literal["compaction"]
    id: str
    encrypted_content: str


class SummaryText(TypedDict):
    type: Literal["summary_text"]
    text: str


class OutputReasoning(TypedDict):
    type: Literal["reasoning"]
    id: str
    summary: list[SummaryText]


OutputItem = (
    OutputReasoning
    | OutputMessage
    | OutputCall
    | OutputCustomCall
    | OutputMcpCall
    | OutputApprovalRequest
    | OutputCompaction
)


class ResponseUsage(TypedDict):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens_details: dict[str, int]


class ResponseError(TypedDict):
    code: ErrorCode
    message: str


class ResponseObject(TypedDict):
    id: str
    object: Literal["response"]
    status: Status
    output: list[OutputItem]
    error: ResponseError | None
    incomplete_details: dict[Literal["reason"], str] | None
    usage: ResponseUsage | None
    completed_at: int | None
    created_at: int
    model: str
    instructions: str | None
    previous_response_id: str | None
    conversation: dict[Literal["id"], str] | None
    background: bool
    store: bool
    metadata: dict[str, str]
    tools: list[dict[str, Any]]
    tool_choice: str | dict[str, Any]
    parallel_tool_calls: bool
    text: dict[str, Any]
    reasoning: dict[Literal["effort", "summary"], str | None] | None
    temperature: float
    top_p: float
    presence_penalty: float
    frequency_penalty: float
    top_logprobs: int
    max_output_tokens: int | None
    max_tool_calls: None
    truncation: Literal["disabled"]
    service_tier: Literal["default"]
    safety_identifier: None
    prompt_cache_key: None
    warnings: NotRequired[list[str]]
    awaits_person: NotRequired[bool]


class CompactedResponse(TypedDict):
    id: str
    object: Literal["response.compaction"]
    created_at: int
    output: list[dict[str, Any]]
    usage: ResponseUsage


class DeletedResponse(TypedDict):
    id: str
    object: Literal["response.deleted"]
    deleted: Literal[True]
