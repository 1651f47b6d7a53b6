"""Reads a group of settings from the environment and `.env`."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, SettingsConfigDict

from orchestrator.errors import SetupError

LONGEST_SECONDS = 50 * 365 * 86400


def is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # Its text quotes the URL.
        return False


class SettingsGroup(BaseSettings):
    # JSON values are declared as `Json[...]`, so that a mistake in one is reported like any other.
    model_config = SettingsConfigDict(
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        enable_decoding=False,
        extra="ignore",
        frozen=True,
        use_attribute_docstrings=True,
    )

    @field_validator("*")
    @classmethod
    def _within_reach(cls, value: object, info: ValidationInfo) -> object:
        # A deadline that is no date would stop its workflow for good, and fail every reply that shows it.
        is_duration = (info.field_name or "").endswith("_seconds")
        if is_duration and isinstance(value, int | float) and value > LONGEST_SECONDS:
            raise ValueError(f"the most is {LONGEST_SECONDS}, which is 50 years")
        return value

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            raise SetupError(cls._explain(error.errors()[0])) from None
        except UnicodeDecodeError:
            raise SetupError(".env is not UTF-8 text. Save it as UTF-8.") from None

    @classmethod
    def _explain(cls, error: ErrorDetails) -> str:
        # Neither the value nor the path into it is shown: both can be secrets.
        cause = error["msg"].removeprefix("Value error, ").rstrip(".")
        if not error["loc"]:
            return f"{cause}."
        name = str(error["loc"][0])
        meaning = " ".join((cls.model_fields[name].description or "").split())
        return f"{name.upper()}: {cause}. Set it to: {meaning}"
