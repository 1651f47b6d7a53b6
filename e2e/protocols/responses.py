"""The Responses API, for tests that watch the service's calls and answer its approvals."""

from openai.types.responses import Response

from e2e.harness.users import MODEL

ACTIVITY = {"X-Agent-Activity": "items"}


def respond(caller, given, headers=None, **options):
    """`responses.create`, with the service's calls and approvals in the output."""
    headers = ACTIVITY | (headers or {})
    return caller.openai.responses.create(model=MODEL, input=given, extra_headers=headers, **options)


def decision(request_id: str, approve: bool = True, **more) -> dict:
    return {"type": "mcp_approval_response", "approval_request_id": request_id, "approve": approve, **more}


def answer_approval(caller, wait_id: str, approve: bool = True) -> Response:
    """Answer an approval of the caller's, whichever protocol asked for it. Gives the resumed turn."""
    return respond(caller, [decision(wait_id.replace("wait-", "mcpr_"), approve)])
