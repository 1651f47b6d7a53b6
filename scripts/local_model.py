"""A small real chat model under llama.cpp, for a first run with no API key."""

from pathlib import Path
from typing import Any

from scripts.granite import FILE, NAME, download_and_convert
from scripts.process import Process, free_port, loopback_request
from scripts.servers import find, install_once, tools_dir

CONTEXT_TOKENS = 8192


class LocalModel(Process):
    def __init__(self, log: Path, **options: Any) -> None:
        self.port = free_port()
        weights = install_once(tools_dir() / NAME, download_and_convert) / FILE
        command = [str(find("llama-server")), "--model", str(weights), "--alias", NAME, "--no-webui"]
        command += ["--host", "127.0.0.1", "--port", str(self.port), "--ctx-size", str(CONTEXT_TOKENS)]
        # So small a model rambles unless it is held to its likeliest words and cut short. A repeat penalty
        # would keep it from quoting a tool's result, and it would make something up instead.
        command += ["--temp", "0", "--n-predict", "400"]
        super().__init__("llama-server", command, log, ready=self._loaded, **options)

    @property
    def settings(self) -> dict[str, str]:
        """The settings with which the service uses this model."""
        return {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.port}/v1",
            "AGENT_MODEL": NAME,
            "AGENT_WAKEUPS": "false",  # one choice fewer to get wrong
            "AGENT_MAX_STEPS": "6",
            "AGENT_MAX_PARALLEL_AGENTS": "1",  # calls at once would share its context and its cores
            "AGENT_CONTEXT_MESSAGES": "20",
            "AGENT_CONTEXT_CHARS": str(CONTEXT_TOKENS),  # leaves over half for instructions, tools and reply
        }

    def _loaded(self) -> bool:
        try:
            loopback_request(self.port, "/health")
        except OSError:
            return False
        return True
