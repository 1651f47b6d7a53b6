"""The browsers that are signed in."""

from sqlalchemy import Connection, delete, insert, select, update

from engines import clock
from orchestrator.store.account_tables import link_flows
from orchestrator.store.journal import Journal
from orchestrator.store.page_tables import sign_ins

MAX_PER_SUBJECT = 100


def add(connection: Connection, digest: str, subject: str, sealed: str, expires_at: float) -> None:
    connection.execute(delete(sign_ins).where(sign_ins.c.expires_at <= clock.now()))
    newest = select(sign_ins.c.digest).where(sign_ins.c.subject == subject)
    surplus = newest.order_by(sign_ins.c.expires_at.desc()).offset(MAX_PER_SUBJECT - 1)
    connection.execute(delete(sign_ins).where(sign_ins.c.digest.in_(surplus)))
    row = {"digest": digest, "subject": subject, "sealed": sealed, "expires_at": expires_at}
    connection.execute(insert(sign_ins).values(**row, renewing_until=0))


def sealed(connection: Connection, digest: str) -> str | None:
    current = sign_ins.c.digest == digest, sign_ins.c.expires_at > clock.now()
    return connection.execute(select(sign_ins.c.sealed).where(*current)).scalar()


def claim_renewal(connection: Connection, digest: str, known: str, seconds: float) -> bool:
    """Claim the renewal of these tokens. False if another request is renewing them, or has done so."""
    now = clock.now()
    free = sign_ins.c.digest == digest, sign_ins.c.sealed == known, sign_ins.c.renewing_until <= now
    claim = update(sign_ins).where(*free).values(renewing_until=now + seconds)
    return connection.execute(claim).rowcount == 1


def end_renewal(connection: Connection, digest: str, sealed: str) -> None:
    connection.execute(
        update(sign_ins).where(sign_ins.c.digest == digest).values(sealed=sealed, renewing_until=0)
    )


def remove(connection: Connection, digest: str) -> None:
    """End a sign-in, and the flows that a conversation began for its subject: a page may have shown them."""
    subject = select(sign_ins.c.subject).where(sign_ins.c.digest == digest).scalar_subquery()
    # A "/" marks the flows of a gateway's senders, who are other people.
    theirs = link_flows.c.subject == subject, ~link_flows.c.owner.contains("/")
    connection.execute(delete(link_flows).where(*theirs, link_flows.c.sign_in.is_(None)))
    connection.execute(delete(sign_ins).where(sign_ins.c.digest == digest))


class SignOutErased(Journal):
    def subject_erased(self, connection: Connection, subject: str) -> None:
        connection.execute(delete(sign_ins).where(sign_ins.c.subject == subject))
