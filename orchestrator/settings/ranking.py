"""Settings for how many tools the model is shown, and how they are chosen from a large catalog."""

from pydantic import Field, PositiveFloat

from orchestrator.settings.base import SettingsGroup
from orchestrator.settings.model import ApiKey, SecretUrl


class RankingSettings(SettingsGroup):
    agent_offer_all_up_to: int = Field(40, ge=1)
    """The number of visible tools, skills and agents up to which the model is offered them all."""
    agent_offer_ranked: int = Field(20, ge=1, le=40)
    """How many, from 1 to 40, are offered for a request when more are visible."""
    agent_embedding_model: str | None = None
    """The name of an embedding model. If it is set, ranking uses meaning as well as words."""
    agent_embedding_base_url: SecretUrl | None = None
    """The http(s) URL of a server with OpenAI's `/embeddings`. By default, the chat model's server."""
    agent_embedding_api_key: ApiKey = None
    """The key for that server. `OPENAI_API_KEY` is used only if no separate URL is set."""
    agent_embedding_timeout_seconds: PositiveFloat = 2
    """The seconds that a turn waits for its request's embedding before it ranks by words alone."""
