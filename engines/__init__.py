"""The agent loop, and the engines that decide when and where its steps run."""

ENGINES = {
    "langgraph": "engines.langgraph.engine:LangGraphEngine",
    "temporal": "engines.temporal.engine:TemporalEngine",
}
"""What AGENT_ENGINE can name. Each makes an `AgentGraphLike` of an `EngineContext`, and loads on use."""
