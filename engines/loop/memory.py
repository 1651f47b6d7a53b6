"""What a conversation remembers from one turn to the next."""

from dataclasses import dataclass, field, replace

from engines.loop.values import FileRef


@dataclass(frozen=True, slots=True)
class ThreadMark:
    """The thread that an agent keeps of this conversation, and how many of its messages it has heard."""

    id: str
    heard: int


@dataclass(slots=True)
class Memory:
    """What a conversation keeps beside its transcript."""

    summary: str = ""
    folded: int = 0
    """How many of its first messages are no longer read. The summary stands for them."""
    continuations: dict[str, str] = field(default_factory=dict)
    has_waited: bool = False
    """Whether any turn has opened a wait. Until then there are none to count."""
    wake_ups_paid_until: float = 0
    """The time by which the wake-ups asked for so far would be within their rate."""
    resent: int = 0
    """How many messages a stateless client has resent. The model reads those in place of the earlier ones."""
    resent_until: int = 0
    """The position in the transcript at which the resent messages end, and its own go on."""
    digest: str = ""
    """The digest of the resent messages."""
    threads: dict[str, ThreadMark] = field(default_factory=dict)
    files: list[tuple[int, FileRef]] = field(default_factory=list)
    """The newest files, oldest first, each after the number of the turn that brought it."""
    refused_files: dict[str, str] = field(default_factory=dict)
    """The files without which a model has answered after a refusal: the model's name, by the file's id."""

    @property
    def start(self) -> int:
        """The position of the first message that is read. The resent ones count back from `resent_until`."""
        return max(self.folded, self.resent_until - self.resent)

    def files_through(self, number: int) -> list[tuple[int, FileRef]]:
        return [each for each in self.files if each[0] <= number]

    def with_resent(self, count: int, digest: str, until: int) -> "Memory":
        """The memory of a conversation that knows only what its client has resent."""
        # Release 0.1.0 reads the transcript from `folded`, which must not fall between a call and its result.
        forgotten = replace(self, summary="", continuations={}, threads={}, folded=0)
        return replace(forgotten, resent=count, resent_until=until, digest=digest)
