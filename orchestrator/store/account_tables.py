"""The tables behind linked accounts. Every `sealed` column is encrypted, and bound to the row's names."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, Table, Text

from orchestrator.store.tables import metadata

credentials = Table(
    "credentials",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("provider", Text, primary_key=True),
    # Who linked it: the row is erased with that subject.
    Column("subject", Text, nullable=False),
    Column("sealed", Text, nullable=False),
    Column("login", Text),
    # Random, and new with each token, so that a slow refresh never overwrites a later link.
    Column("version", BigInteger, nullable=False),
    Column("expires_at", Double),
    # One process at a time may spend the refresh token.
    Column("leased_until", Double, nullable=False),
    Column("linked_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    # The principal that this row proves its owner to be, or "". Null in a row as 0.1.0 wrote it.
    Column("principal", Text),
    # The refreshes that have failed in a row, and when the next may be tried.
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("retry_at", Double, nullable=False, server_default="0"),
    # The scopes that an MCP server has since demanded. A wait for the account then needs a new link.
    Column("wanted_scopes", Text),
    Index("credentials_by_subject", "subject"),
    Index("credentials_by_principal", "principal"),
)

link_flows = Table(
    "link_flows",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("sealed", Text, nullable=False),
    Column("poll_at", Double),
    Column("expires_at", Double, nullable=False),
    # The digest of the page sign-in that began the flow, which ends with it.
    Column("sign_in", Text),
    Index("link_flows_by_owner", "owner", "provider"),
    Index("link_flows_by_poll_at", "poll_at"),
)

# What each open link wait needs. The key is deferred because the journal writes before the wait is added.
awaited_links = Table(
    "awaited_links",
    metadata,
    Column(
        "wait_id",
        Text,
        ForeignKey("waits.id", ondelete="CASCADE", deferrable=True, initially="DEFERRED"),
        primary_key=True,
    ),
    Column("provider", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    # Set if the provider is keyed by principal, which this person's GitHub link can yet change.
    Column("person", Text),
)

# The clients that this service has registered for MCP servers, by a digest of issuer and terms.
oauth_clients = Table(
    "oauth_clients",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sealed", Text, nullable=False),
    # One process at a time may register.
    Column("leased_until", Double, nullable=False),
)

# What a run was given, so that it can be masked whatever has become of the link since.
run_secrets = Table(
    "run_secrets",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("sealed", Text, nullable=False),
)
