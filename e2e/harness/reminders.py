"""What follows a reply while an approval of the user's is open."""

import json

HOW = 'Reply "approve" or "deny".'
HOW_WITH_ID = 'Reply "approve" or "deny", followed by the id.'


def reminder(wait: dict, tool: str, label: str, with_id: bool = False) -> str:
    call = f"`{tool}` with `{json.dumps({'label': label})}`"
    return f"Still waiting for approval to run {call}. {HOW_WITH_ID if with_id else HOW} (id: {wait['id']})"
