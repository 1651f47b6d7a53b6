"""Run by the process that `warm.py` forks, so that none of its children has to do the same."""

import gc
import pkgutil
from importlib import import_module

MODULES = """
    e2e.harness.warm orchestrator.cli orchestrator.app.serve orchestrator.controller.service
    orchestrator.runners.remote.cluster.backend orchestrator.runners.mcp.source engines.langgraph.engine
    engines.temporal.engine bridge.channel
    orchestrator.model.building orchestrator.model.providers.compatible.provider
    sqlalchemy.dialects.postgresql sqlalchemy.dialects.sqlite orchestrator.store.postgres
    orchestrator.store.sqlite uvloop uvicorn.lifespan.off anyio._backends._asyncio watchfiles
    langchain_openai langchain_anthropic langchain_google_genai langchain_aws.chat_models.bedrock_converse
    openai.resources anthropic.resources genai_prices.data langchain.agents
"""

gc.disable()
for name in MODULES.split():
    import_module(name)
for found in pkgutil.walk_packages(import_module("orchestrator.runners").__path__, "orchestrator.runners."):
    import_module(found.name)
import_module("e2e.harness.thrift").share_certificates()
import_module("httpx2").Client().close()
gc.freeze()  # or a collection would copy every page that a child shares with this process
gc.enable()
