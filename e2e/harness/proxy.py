"""A loopback TCP proxy that can lose what passes through it, as a firewall or a load balancer does."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator

from scripts.process import free_port

FORGET_SECONDS = 60
"""How long after its client has left a swallowed connection is closed, or the server would run out."""


class Proxy:
    """Listens on `port`, and passes each connection on to `target`, a port on loopback."""

    def __init__(self, target: int):
        self.port = free_port()
        self._target = target
        self._links: set[_Link] = set()
        self._dark = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def swallow(self) -> None:
        """The open connections carry nothing more, and neither end hears if the other closes.

        New ones work.
        """
        self._call(self._swallow(self._dark))

    @contextlib.contextmanager
    def black_hole(self) -> Iterator[None]:
        """Swallow the open connections, and all that are opened meanwhile."""
        self._call(self._swallow(True))
        try:
            yield
        finally:
            self._dark = False

    def __enter__(self) -> "Proxy":
        self._thread.start()
        self._server = self._call(asyncio.start_server(self._serve, "127.0.0.1", self.port))
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _swallow(self, dark: bool) -> None:
        self._dark = dark
        for link in self._links:
            link.swallowed = True

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._links.add(link := _Link(self._dark))
        try:
            with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
                if link.swallowed:
                    return await link.pump(reader, writer)
                from_target, to_target = await asyncio.open_connection("127.0.0.1", self._target)
                with contextlib.closing(to_target):
                    await asyncio.gather(link.pump_up(reader, to_target), link.pump(from_target, writer))
        finally:
            self._links.remove(link)

    async def _close(self) -> None:
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class _Link:
    def __init__(self, swallowed: bool):
        self.swallowed = swallowed

    async def pump_up(self, reader: asyncio.StreamReader, to_target: asyncio.StreamWriter) -> None:
        await self.pump(reader, to_target)
        asyncio.get_running_loop().call_later(FORGET_SECONDS, to_target.close)

    async def pump(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                if not self.swallowed:
                    writer.write(data)
                    await writer.drain()
        if not self.swallowed:
            writer.close()
