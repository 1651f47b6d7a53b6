"""Reads a group of settings from the environment and `.env`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from orchestrator.errors import SetupError

LONGEST_SECONDS = 50 * 365 * 86400
_NOT_UTF8 = ".env is not UTF-8 text. Save it as UTF-8."

_given: ContextVar[Mapping[str, str] | None] = ContextVar("variables", default=None)


def variables() -> Mapping[str, str]:
    """The variables that are set, in the environment or `.env`."""
    if (given := _given.get()) is not None:
        return given
    try:
        sources = dotenv_values(".env", encoding="utf-8-sig"), os.environ
    except UnicodeDecodeError:
        raise SetupError(_NOT_UTF8) from None
    return {name: value for source in sources for name, value in source.items() if value}


@contextmanager
def only_variables(given: Mapping[str, str]) -> Iterator[None]:
    """Have this task read these variables, and neither the environment nor `.env`."""
    token = _given.set(given)
    try:
        yield
    finally:
        _given.reset(token)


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
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        used = ("init", "env", "dotenv") if _given.get() is None else ("init",)
        return tuple(sources[f"{name}_settings"] for name in used)

    @classmethod
    def load(cls) -> Self:
        try:
            if (given := _given.get()) is None:
                return cls()
            values: dict[str, Any] = {name.lower(): value for name, value in given.items() if value}
            return cls(**{**values, "_env_file": None})
        except ValidationError as error:
            raise SetupError(cls._explain(error.errors()[0])) from None
        except UnicodeDecodeError:
            raise SetupError(_NOT_UTF8) from None

    @classmethod
    def _explain(cls, error: ErrorDetails) -> str:
        # Neither the value nor the path into it is shown: both can be secrets.
        cause = error["msg"].removeprefix("Value error, ").rstrip(".")
        if not error["loc"]:
            return f"{cause}."
        name = str(error["loc"][0])
        meaning = " ".join((cls.model_fields[name].description or "").split())
        return f"{name.upper()}: {cause}. Set it to: {meaning}"
