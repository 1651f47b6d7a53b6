"""Tokens that are generated for trying the service out on one's own machine."""

import base64
import hmac
from collections.abc import Iterable
from pathlib import Path

from engines.loop.values import Caller
from orchestrator.keys import generated_key

CUSTOMER = Caller("customer", ("customer",))
LOCAL_CALLERS = (
    CUSTOMER,
    Caller("manager", ("manager", "operator")),
    Caller("gateway", ("gateway", "customer")),
)


def local_identities(data_dir: Path, callers: Iterable[Caller] = LOCAL_CALLERS) -> dict[str, Caller]:
    key = generated_key(data_dir, "local-tokens")

    def token(caller: Caller) -> str:
        secret = base64.b32encode(hmac.digest(key, caller.subject.encode(), "sha256")[:15])
        return f"{caller.subject}-{secret.decode().lower()}"

    return {token(caller): caller for caller in callers}
