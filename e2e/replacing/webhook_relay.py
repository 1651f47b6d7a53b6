"""A stand-in for what agent-controller's integration gateway does with a GitHub issue that gets a label."""

from e2e.harness.vouching import assertion
from e2e.harness.waiting import unique

ROLES = ["reader", "writer"]
"""All that its token has."""


class Issue:
    """Its steps are methods, so that a test can put ours between them. It has no idempotency key."""

    def __init__(self, bearer, links, label, title="", sender=None):
        self.bearer, self.links = bearer, links
        self.sender = sender or unique("Octocat")
        self.principal = f"github:{self.sender.lower()}"
        self.session = f"github:acme/{unique('repo')}#7"
        self.event = {"source": "github", "event": "issues", "action": "labeled", "labelName": label}
        self.event |= {"issueNumber": 7, "title": title, "senderLogin": self.sender}
        self.request = f"Issue 7 has the label {label}. {title}"
        self.comments = []
        self.awaited = None
        self.signs = True
        """Older gateways name the sender only in the event."""
        self.waits_for = ["claude", "claude-remote"]

    def send(self):
        signed = {"x-gateway-user-assertion": assertion(self.sender)} if self.signs else {}
        event = {"event": self.event} if self.event else {}
        return self.bearer.invoke(
            self.request, self.session, headers=signed, identity_link_flow="device", **event
        )

    def comment(self, turn_id):
        """Polls, with no assertion, and posts what the record says."""
        record = self.bearer.wait(turn_id)
        self.comments.append(
            record["result"] if record["status"] == "succeeded" else f"Failed: {record['error']}"
        )
        self.awaited = record.get("identityLink") if record.get("identityLinkPending") else None
        return self.comments[-1]

    def label(self):
        return self.comment(self.send())

    def resend(self):
        """Waits on its own store for the account that the record named, and sends the request again, once."""
        assert self.awaited and self.awaited["provider"] in self.waits_for, self.awaited
        account, self.awaited = (self.awaited["provider"], self.awaited["subject"]), None
        with self.links.changed:
            assert self.links.changed.wait_for(lambda: account in self.links.tokens, 60), (
                f"{account} never came"
            )
        return self.send()
