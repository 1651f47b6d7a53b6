"""An operator's side of one conversation."""

from e2e.harness.waiting import unique

NOTICE = "A person has taken over this conversation, and will answer you here."
LABEL = "A person from our team wrote:"


def from_a_person(text: str) -> str:
    return f"{LABEL}\n\n{text}"


def away(*replies: str) -> str:
    return "While you were away:\n\n" + "\n\n".join(map(from_a_person, replies)) + "\n\n---\n\n"


class Desk:
    """The conversation that has this turn, as an operator finds and handles it."""

    def __init__(self, operator, turn_id: str):
        self.operator = operator
        [prompt, *_] = operator.get(f"/turns/{turn_id}/prompts")["data"]
        self.id = prompt["conversation_id"]

    @classmethod
    def begun(cls, stack, text: str = "Hello") -> "Desk":
        """A new conversation of the customer's, in `session`."""
        session = unique()
        answer = stack.customer.complete(text, session)
        desk = cls(stack.operator, answer.id.removeprefix("chatcmpl-"))
        desk.session = session
        return desk

    def send(self, method: str, what: str, by=None, **options):
        return (by or self.operator).http.request(method, f"/conversations/{self.id}/{what}", **options)

    def take(self, **options) -> dict:
        return _json(self.send("POST", "takeover", **options))

    def reply(self, text: str, **options) -> str:
        return _json(self.send("POST", "replies", json={"text": text}, **options))["turn_id"]

    def hand_back(self, **options) -> dict:
        return _json(self.send("DELETE", "takeover", **options))

    def in_queue(self) -> dict | None:
        listed = self.operator.get("/takeovers", limit=1000)["data"]
        return next((each for each in listed if each["conversation_id"] == self.id), None)

    def audited(self) -> list[tuple[str, str | None]]:
        entries = self.operator.get("/audit", conversation_id=self.id, action="takeover")["data"]
        return [(each["outcome"], each.get("actor")) for each in reversed(entries)]


def _json(response) -> dict:
    assert response.status_code == 200, response.text
    return response.json()
