"""Tells a user how to link an account. This is not put in the model's transcript."""

import math

from engines import clock
from engines.loop.gate import GateRequest
from orchestrator.accounts.linking import Linking
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import AccountProvider

PAGE = "/sessions/accounts"


class Instructions:
    def __init__(self, linking: Linking, public_url: str, gateway_role: str) -> None:
        self._linking = linking
        self._public_url = public_url
        self._gateway_role = gateway_role

    async def for_linking(self, request: GateRequest, provider: AccountProvider, *, lapsed: bool) -> str:
        caller, name = request.caller, provider.name
        need = f"Your {name} link has expired." if lapsed else f"This needs your {name} account."
        if self._gateway_role in caller.roles and caller.sender is None:
            # Whoever followed a prompt would lend their account to everyone else behind this token.
            return (
                f"This needs a {name} account, and the request names no verified sender. Whoever holds the "
                f"gateway's token can link one for all such requests, with `PUT /connections/{name}`."
            )
        if not provider.flows:
            return (
                f"{need} Paste a token at {self._public_url}{PAGE} or send it to "
                f"`PUT /connections/{name}`, but never into this conversation."
            )
        kind = next((kind for kind in provider.flows if kind == request.link_flow), provider.flows[0])
        try:
            flow = await self._linking.start(caller, provider, kind, in_browser=False)
        except ProviderError as error:
            return f'{need} Linking could not begin: {error} Reply "link" to try again.'
        if kind == "authcode":
            return f'{need} To link it, open {flow.url} (reply "link" if that has expired).'
        minutes = math.ceil((flow.expires_at - clock.now()) / 60)
        return (
            f"{need} To link it, open {flow.url} and enter the code **{flow.user_code}** "
            f'within {minutes} minutes (reply "link" for a new code after that).'
        )
