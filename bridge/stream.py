"""The JetStream stream that keeps what runs say, and this installation's consumer of it."""

from dataclasses import dataclass
from functools import partial

from nats.js import JetStreamManager, api
from nats.js.errors import APIError, NotFoundError

from bridge.protocol import deliveries_subject

MAX_BACKLOG = 65_536
"""The most messages of one run that may wait, in a new stream or in a process. Past that, the oldest go."""
_REDELIVERY_SECONDS = 3
_MAX_BYTES_REQUIRED = 10113
_SIZES = tuple(mebibytes * 2**20 for mebibytes in (256, 64, 16, 4))
"""The sizes to try if the account wants one. The server reserves all of it, so the first may not fit."""


@dataclass(frozen=True, slots=True)
class Stream:
    name: str
    consumer: str
    """The installation's name, so that two which share a broker do not take each other's messages."""
    max_age_seconds: float

    @property
    def deliveries(self) -> str:
        return deliveries_subject(self.consumer)

    async def ensure(self, manager: JetStreamManager, subjects: list[str]) -> None:
        try:
            config = (await manager.stream_info(self.name)).config
        except NotFoundError:
            await self._add(manager, subjects)
        else:
            if missing := set(subjects) - set(config.subjects or ()):
                await manager.update_stream(config, subjects=[*(config.subjects or ()), *missing])
        try:
            await manager.consumer_info(self.name, self.consumer)
        except NotFoundError:
            await manager.add_consumer(
                self.name,
                durable_name=self.consumer,
                deliver_subject=self.deliveries,
                ack_wait=_REDELIVERY_SECONDS,
                inactive_threshold=self.max_age_seconds,
            )

    async def _add(self, manager: JetStreamManager, subjects: list[str]) -> None:
        add = partial(
            manager.add_stream,
            name=self.name,
            subjects=subjects,
            # Gone once handled: what an agent prints is not masked yet.
            retention=api.RetentionPolicy.INTEREST,
            max_age=self.max_age_seconds,
            max_msgs_per_subject=MAX_BACKLOG,
            no_ack=True,
        )
        for size in (None, *_SIZES):
            try:
                await add(max_bytes=size)
                return
            except APIError as error:
                if size == _SIZES[-1] or (size is None and error.err_code != _MAX_BYTES_REQUIRED):
                    raise
