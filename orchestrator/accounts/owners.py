"""The names of those who link accounts. No two of these kinds can spell the same name.

alice               a subject
gateway/octocat     a verified sender, who shares that subject with others
github:octocat      a principal: one person, whether they come by chat or by webhook

A credential is kept under the subject or sender who linked it. A principal only joins them.
"""

from urllib.parse import unquote

from engines.loop.values import Caller

PRINCIPAL = "github:"


def person_of(caller: Caller) -> str:
    subject = _escaped(caller.subject)
    return f"{subject}/{_escaped(caller.sender.lower())}" if caller.sender else subject


def sender_in(person: str) -> str:
    """The sender that `person_of` wrote, or "" if there was none."""
    return "" if person.startswith(PRINCIPAL) else unquote(person.partition("/")[2])


def principal_of(login: str) -> str:
    return PRINCIPAL + login.lower()


def _escaped(name: str) -> str:
    return name.replace("%", "%25").replace("/", "%2F").replace(PRINCIPAL, "github%3A")
