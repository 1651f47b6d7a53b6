"""How a rule turns a request down."""

from e2e.harness.replies import Fail


class RuleError(Exception):
    """The request breaks one of the provider's rules. The message is in the provider's own words."""

    def __init__(self, message, status=400, **fields):
        super().__init__(message)
        self.fail = Fail(status, message, **fields)


def unknown(members, known):
    """The first of the members that is not known, if there is one."""
    return next((name for name in members if name not in known), None)


def names(text):
    return frozenset(text.split())
