"""The terminal side of `orchestrator chat`. Replies go to standard output, and all else to standard error."""

import asyncio
import shlex
import sys
from collections.abc import Iterable
from contextlib import aclosing, suppress

from rich.console import Console
from rich.text import Text

from orchestrator.cli.chat_client import ChatClient
from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError

_QUIT = ("/quit", "/exit")


class ChatScreen:
    def __init__(self, client: ChatClient) -> None:
        self._client = client
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._mid_line = False
        self._turn_id = ""

    def converse(self) -> None:
        with suppress(ImportError):
            import readline  # noqa: F401 - gives `input` editing and history

        self._note(f"Connected to {self._client.url}. Ctrl-C stops a reply; Ctrl-D leaves.")
        while (message := self._ask()) is not None:
            try:
                if message:
                    self._reply(message)
            except KeyboardInterrupt:
                self._note("Stopped.", "yellow")
            except OrchestratorError as error:
                self._note(str(error), "red")
        self._note(f"To continue this conversation, add --session {shlex.quote(self._client.session)}")

    def answer_each(self, lines: Iterable[bytes]) -> None:
        for number, line in enumerate(lines, 1):
            try:
                message = line.decode("utf-8-sig").strip()
            except UnicodeDecodeError:
                raise OrchestratorError(
                    f"Line {number} of the input is not UTF-8. Save it as UTF-8."
                ) from None
            if message:
                self._reply(message)

    def _ask(self) -> str | None:
        """The next message, or None to leave."""
        self._console.print()
        # The marks tell readline that the colour codes take no room.
        coloured = sys.stdout.isatty() and self._console.color_system and not self._console.no_color
        try:
            message = input("\001\033[1;36m\002> \001\033[0m\002" if coloured else "> ").strip()
        except (EOFError, KeyboardInterrupt):
            self._console.print()
            return None
        return None if message in _QUIT else printable(message)

    def _reply(self, message: str) -> None:
        self._turn_id = ""
        try:
            asyncio.run(self._stream(message))
        except KeyboardInterrupt:
            if not self._turn_id:
                raise OrchestratorError(
                    "Interrupted before the server answered; the turn may still run."
                ) from None
            asyncio.run(self._client.cancel(self._turn_id))
            raise
        finally:
            self._end_line()

    async def _stream(self, message: str) -> None:
        status = ""
        with self._console.status(Text("Thinking", "dim"), spinner_style="cyan") as spinner:
            async with aclosing(self._client.send(message)) as chunks:
                async for chunk in chunks:
                    self._turn_id = chunk.turn_id
                    if chunk.status and chunk.status != status:
                        status = chunk.status
                        self._note(f"· {status}")
                        spinner.update(Text("Working", "dim"))
                        spinner.start()
                    if chunk.text:
                        spinner.stop()
                        self._write(chunk.text)

    def _write(self, text: str) -> None:
        if text := printable(text):
            print(text, end="", flush=True)
            self._mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            self._write("\n")

    def _note(self, text: str, style: str = "dim") -> None:
        self._end_line()
        self._console.print(Text(printable(text), style))
