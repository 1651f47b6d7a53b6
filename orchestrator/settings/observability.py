"""Settings for logs and traces."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr, model_validator

from orchestrator.settings.base import SettingsGroup, is_http_url
from orchestrator.settings.core import Lowercase

_HEADER = re.compile(r"\s*([\w.-]+)\s*=([ -~]*)", re.ASCII)


class LogSettings(SettingsGroup):
    agent_log_format: Annotated[Literal["text", "json"], Lowercase] = "text"
    """`text`, or `json` for one object on each line."""
    agent_log_level: Annotated[Literal["debug", "info", "warning", "error"], Lowercase] = "info"
    """`debug`, `info`, `warning` or `error`. Libraries log from `warning` up."""


class TraceSettings(SettingsGroup):
    otel_exporter_otlp_endpoint: SecretStr | None = None
    """An OTLP/HTTP receiver's base URL, such as `http://collector:4318`. By default nothing is traced."""
    otel_exporter_otlp_traces_endpoint: SecretStr | None = None
    """The whole URL for traces, in place of that base URL and `/v1/traces`."""
    otel_exporter_otlp_headers: SecretStr | None = None
    """Headers for the receiver, as `name=value,name=value`, with the values percent-encoded."""
    otel_exporter_otlp_protocol: str = "http/protobuf"
    """`http/protobuf`, which is the only protocol that is spoken."""
    otel_service_name: str = "agent-orchestrator"
    """The service's name in traces."""
    otel_sdk_disabled: bool = False
    """Whether tracing stays off although a receiver is set."""
    agent_trace_content: bool = False
    """Whether spans hold prompts, the model's replies, and tools' arguments and results."""

    @property
    def traces_url(self) -> str | None:
        """The URL that spans are sent to, or None if tracing is off."""
        whole, base = self.otel_exporter_otlp_traces_endpoint, self.otel_exporter_otlp_endpoint
        if self.otel_sdk_disabled:
            return None
        if whole:
            return whole.get_secret_value().strip()
        return f"{base.get_secret_value().strip().rstrip('/')}/v1/traces" if base else None

    @property
    def headers(self) -> dict[str, str]:
        given = self.otel_exporter_otlp_headers.get_secret_value() if self.otel_exporter_otlp_headers else ""
        pairs = [_HEADER.fullmatch(unquote(pair.strip())) for pair in given.split(",") if pair.strip()]
        if not all(pairs):
            raise ValueError("OTEL_EXPORTER_OTLP_HEADERS must be ASCII, as name=value,name=value")
        return {pair[1].lower(): pair[2].strip() for pair in pairs if pair}

    @model_validator(mode="after")
    def usable(self) -> Self:
        """Refuse a bad URL or header now. The exporter would find it later, and quote it in the log."""
        if (url := self.traces_url) is None:
            return self
        whole = self.otel_exporter_otlp_traces_endpoint
        name = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" if whole else "OTEL_EXPORTER_OTLP_ENDPOINT"
        if not is_http_url(url):
            raise ValueError(f"{name} must be an http(s) URL, such as http://collector:4318")
        if "@" in urlsplit(url).netloc or urlsplit(url).query:
            raise ValueError(f"{name} takes no user or query. Put credentials in OTEL_EXPORTER_OTLP_HEADERS")
        if self.otel_exporter_otlp_protocol != "http/protobuf":
            raise ValueError(
                "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, usually on the receiver's port 4318. "
                "To run without traces, set OTEL_SDK_DISABLED=true"
            )
        _ = self.headers
        return self
