"""Limits on files."""

from pydantic import Field, PositiveInt

from orchestrator.errors import TooLarge
from orchestrator.settings.base import SettingsGroup

MIB = 1024 * 1024


class FileSettings(SettingsGroup):
    agent_max_file_bytes: int = Field(16 * MIB, ge=1, le=256 * MIB)
    """The most bytes in an upload or a tool's file, up to 256 MiB. If set, it also limits an inline file."""
    agent_max_file_bytes_per_subject: PositiveInt = 1024 * MIB
    """The most bytes in one subject's uploads and tools' files. Inline attachments do not count."""
    agent_context_file_bytes: int = Field(16 * MIB, ge=0)
    """The most bytes of files that one prompt carries, newest first. With 0, it only names them."""

    def check_size(self, size: int, *, is_inline: bool = False) -> None:
        if is_inline and "agent_max_file_bytes" not in self.model_fields_set:
            return  # It has passed the limit on bodies, which may have been raised for it.
        if size > (most := self.agent_max_file_bytes):
            raise TooLarge(f"The file is larger than the limit of {most} bytes (AGENT_MAX_FILE_BYTES).")
