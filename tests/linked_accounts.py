from engines.loop.gate import Link


class LinkedAccounts:
    """Stands in for the gate's preflight and a run's secrets. Every caller has linked every account."""

    async def check(self, gate_request, providers):
        return tuple(Link(provider, gate_request.caller.subject) for provider in providers)

    async def reveal(self, permit, run):
        return {f"{link.provider.upper()}_TOKEN": f"token-of-{link.owner}" for link in permit.links}

    async def mask(self, run, text):
        return text.replace(f"token-of-{run.caller.subject}", "***")
