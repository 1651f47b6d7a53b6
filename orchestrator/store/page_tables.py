"""The tables behind the pages. Each row is found by the digest of a secret that only a browser holds."""

from sqlalchemy import Column, Double, Index, Table, Text

from orchestrator.store.tables import conversation_key, metadata

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    # The tokens, encrypted with the cookie's secret.
    Column("sealed", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    # One request at a time may spend the refresh token.
    Column("renewing_until", Double, nullable=False),
    Index("sign_ins_by_expiry", "expires_at"),
)

shares = Table(
    "shares",
    metadata,
    Column("digest", Text, primary_key=True),
    conversation_key(),
    Column("expires_at", Double, nullable=False),
    Index("shares_by_conversation", "conversation_id"),
)
