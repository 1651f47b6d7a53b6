"""The tokens of a sign-in, for the OIDC client."""

from orchestrator.identity.sign_ins import Tokens

__all__ = ["Tokens"]
