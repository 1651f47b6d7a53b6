"""Pod agents and tool Jobs: how they reach us, and how long we wait for them."""

from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt

from orchestrator.settings.base import SettingsGroup


class BridgeSettings(SettingsGroup):
    agent_nats_credentials_dir: Path | None = None
    """A folder with credentials for NATS: a `*.creds` or `*.nk` file, `ca.crt`, `tls.crt` and `tls.key`."""
    agent_nats_subject_prefix: str = Field("agent", pattern=r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$")
    """The start of pod agents' subjects: words of letters, digits, `-` and `_`, joined by dots."""
    agent_nats_stream: str = Field("agent-orchestrator", pattern=r"^[A-Za-z0-9_-]+$")
    """The name of the JetStream stream that keeps what runs say: letters, digits, `-` and `_`."""
    agent_nats_max_age_seconds: int = Field(86400, ge=120)
    """The seconds for which a new stream keeps a message that we have not handled."""
    agent_callback_url: str | None = Field(None, pattern=r"^https?://")
    """The http(s) URL by which tool Jobs reach this service. If set, they report here and not on NATS."""
    agent_callback_nats_url: str | None = Field(None, pattern=r"^(nats|tls)://")
    """The `nats://` or `tls://` URL given to tool Jobs. By default, AGENT_NATS_URL less its password."""
    agent_run_timeout_seconds: PositiveInt = 3600
    """The whole seconds that a pod agent may run, unless its manifest has `timeoutSeconds`."""
    agent_start_timeout_seconds: PositiveFloat = 300
    """The seconds that a pod agent gets to send its first message, and a tool's workflow to begin."""
    agent_idle_timeout_seconds: PositiveFloat = 600
    """The seconds for which a pod agent may be silent, while it is owed no answer."""
    agent_cancel_grace_seconds: float = Field(5, ge=0)
    """The seconds between telling a pod agent to stop and deleting its run."""
    agent_tunnel_timeout_seconds: PositiveFloat = 600
    """The seconds that a pod agent gets to answer a request through the live tunnel."""

    @property
    def jobs_use_nats(self) -> bool:
        """Whether tool Jobs report on NATS, if there is one. They are given only a URL, and no files."""
        can_log_in = self.agent_callback_nats_url or not self.agent_nats_credentials_dir
        return self.agent_callback_url is None and bool(can_log_in)
