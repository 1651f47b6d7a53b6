"""The service, its store, its engine and its limits."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)

from engines import ENGINES
from orchestrator.settings.base import SettingsGroup
from orchestrator.settings.certificates import read_authorities

DAY = 86400.0
Lowercase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

if TYPE_CHECKING:
    EngineName = str
else:
    EngineName = Literal[*ENGINES]


class CoreSettings(SettingsGroup):
    agent_engine: Annotated[EngineName, Lowercase] = "langgraph"
    """The engine that runs turns, `langgraph` or `temporal`."""
    agent_http_host: str = "127.0.0.1"
    """The address to listen on."""
    agent_http_port: int = Field(8081, ge=1, le=65535)
    """The port to listen on."""
    agent_public_url: str | None = Field(None, pattern=r"^https?://")
    """The URL by which users reach this service, for links. By default, the address that it listens on."""
    agent_catalog: str | None = None
    """A folder of manifests, or `kubernetes`. By default, the bundled example."""
    agent_launcher: Annotated[Literal["process", "kubernetes"], Lowercase] = "process"
    """Where agents and tools with an image run, `process` or `kubernetes`."""
    agent_data_dir: Path = Field(default_factory=lambda: user_data_path("agent-orchestrator"))
    """The folder for SQLite files, run folders and generated keys. By default, the user's data folder."""
    agent_database_url: SecretStr | None = None
    """A `postgresql://` or `sqlite:///` URL. By default, SQLite in the data folder."""
    agent_nats_url: SecretStr | None = None
    """A `nats://` or `tls://` URL. Needed for pod agents, and for tokens between processes."""
    agent_ca_file: Path | None = None
    """A PEM file of certificate authorities that outgoing connections trust, besides the usual ones."""
    temporal_address: str = "127.0.0.1:7233"
    """Temporal's host and port."""
    temporal_namespace: str = "default"
    """The Temporal namespace."""
    task_queue: str = "agent-orchestrator"
    """The Temporal task queue."""
    agent_embedded_worker: bool = True
    """Whether `serve` also runs the Temporal worker."""
    agent_worker_concurrency: PositiveInt = 2000
    """The most steps that one Temporal worker runs at once. Keep it above one subject's cap on turns."""
    agent_worker_http_port: int | None = Field(None, ge=1, le=65535)
    """The port on which `worker` serves health and metrics. By default it serves nothing."""
    agent_turns_per_run: PositiveInt = 50
    """The number of turns after which a workflow continues as new, unless its history is long before."""
    agent_merge_steps_seconds: float = Field(0.25, ge=0)
    """The seconds for which a model call's Temporal activity takes the next steps too. 0 turns that off."""
    agent_search_attributes: bool = False
    """Whether workflows set the search attributes `AgentState`, `AgentWaitingFor` and `AgentName`."""
    agent_temporal_ui_url: str | None = Field(None, pattern=r"^https?://")
    """The URL of Temporal's UI, for the link from a conversation's page to its workflow."""
    agent_drain_seconds: float = Field(25, ge=0)
    """The seconds that requests and steps get to finish after SIGTERM."""
    agent_lame_duck_seconds: int = Field(0, ge=0)
    """The seconds for which new requests are still served after SIGTERM, while a load balancer catches up."""
    agent_handover_seconds: PositiveFloat = 60
    """The seconds that a change to `langgraph` waits for Temporal before taking over its turns in flight."""

    agent_max_steps: PositiveInt = 16
    """The most model calls in one turn. Unless it is set, a turn that calls several sub-agents has 64."""
    agent_max_parallel_agents: PositiveInt = 8
    """The most sub-agents that work at once in one turn. With 1, they run one after another."""
    agent_model_attempts: PositiveInt = 5
    """The attempts at each model call."""
    agent_model_timeout_seconds: PositiveFloat = 120
    """The seconds that one attempt at a model call may take."""
    agent_model_backoff_seconds: float = Field(1, ge=0)
    """The seconds before the second attempt at a model call; doubled for each one after."""
    agent_system_prompt: str | None = None
    """The instructions that open every conversation, in place of the built-in ones."""
    agent_time_zone: ZoneInfo = ZoneInfo("UTC")
    """The time zone, such as `Europe/Paris`, in which the model is told today's date."""
    agent_context_messages: int = Field(80, ge=4)
    """The number of messages beyond which the older ones are summarised."""
    agent_context_chars: int = Field(200_000, ge=1000)
    """The characters of transcript beyond which the older messages are summarised."""
    agent_wakeups: bool = True
    """Whether the agent may ask to be woken later, and make, list and cancel schedules."""
    agent_ask_for_person: bool = False
    """Whether the agent may ask for a person to take over. Turn it on only if someone watches the queue."""

    agent_session_ttl_seconds: PositiveFloat = 14 * DAY
    """The seconds of silence after which a conversation is abandoned."""
    agent_wait_timeout_seconds: PositiveFloat = 7 * DAY
    """The seconds for which an approval, question, link or client-run tool is awaited."""
    agent_takeover_seconds: PositiveFloat = DAY
    """The seconds after a takeover, or the operator's last reply, at which the agent has it back."""
    agent_retention_seconds: PositiveFloat | None = None
    """The seconds after which an abandoned conversation is erased. By default it is kept."""
    agent_notify_url: str | None = Field(None, pattern=r"^https?://")
    """The http(s) URL that receives signed notifications."""
    agent_notify_secret: SecretStr | None = None
    """The key that signs notifications: `whsec_` followed by base64, or any other text."""

    agent_max_body_bytes: PositiveInt = 8 * 1024 * 1024
    """The largest request body, in bytes."""
    agent_max_queued_turns: PositiveInt = 100
    """The most unfinished turns in one conversation."""
    agent_max_turns_per_subject: PositiveInt = 1000
    """The most unfinished turns of one subject, or of one verified sender behind a gateway's token."""
    agent_max_chars_per_subject: PositiveInt = 64 * 1024 * 1024
    """The characters in those turns' requests, attachments included, at which more are refused."""
    agent_keepalive_seconds: PositiveFloat = 15
    """The seconds of quiet after which a stream gets an empty chunk."""
    agent_gateway_role: str = "gateway"
    """The role that may send `event`."""
    agent_operator_role: str = "operator"
    """The role that may read and erase other subjects' data."""

    @property
    def public_url(self) -> str:
        host = f"[{self.agent_http_host}]" if ":" in self.agent_http_host else self.agent_http_host
        return (self.agent_public_url or f"http://{host}:{self.agent_http_port}").rstrip("/")

    @property
    def uses_temporal(self) -> bool:
        """Whether Temporal is in use. Its default address counts only if the engine is Temporal."""
        return self.agent_engine == "temporal" or "temporal_address" in self.model_fields_set

    @field_validator("agent_data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("agent_ca_file")
    @classmethod
    def _has_certificates(cls, path: Path | None) -> Path | None:
        if path:
            read_authorities(path := path.expanduser())
        return path

    @field_validator("agent_database_url")
    @classmethod
    def _known_database(cls, url: SecretStr | None) -> SecretStr | None:
        schemes = ("postgresql://", "postgres://", "postgresql+psycopg://", "sqlite:///")
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError("this is neither PostgreSQL nor SQLite")
        return url

    @field_validator("agent_nats_url")
    @classmethod
    def _known_broker(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("nats://", "tls://")):
            raise ValueError("this is not a NATS URL")
        return url

    @model_validator(mode="after")
    def _notifications_are_signed(self) -> Self:
        if self.agent_notify_url and not self.agent_notify_secret:
            raise ValueError("AGENT_NOTIFY_URL is set, so set AGENT_NOTIFY_SECRET to the key that signs them")
        return self
