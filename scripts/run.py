"""`make run`: `orchestrator serve`, with a local model and a local Temporal server where it lacks them."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from dotenv import dotenv_values

from orchestrator.errors import SetupError
from orchestrator.settings.core import CoreSettings
from scripts.granite import NAME
from scripts.local_model import LocalModel
from scripts.process import Process, free_port, listening
from scripts.servers import temporal_command

WEAK_MODEL = f"""\
No model is set, so this runs {NAME} on your CPU.
The first run downloads it (705 MB) and llama.cpp (200 MB).

That model is tiny. It handles most plain requests to the example, but it can pick the wrong tool or make
things up: see docs/first-run.md. For better answers, put one of these in .env or the environment:

  OPENAI_API_KEY=sk-...                         # and AGENT_MODEL, to choose the model
  ANTHROPIC_API_KEY=sk-ant-...                  # and AGENT_MODEL=anthropic:NAME
  OPENAI_BASE_URL=http://127.0.0.1:11434/v1     # and AGENT_MODEL: Ollama, vLLM or any other such server
"""
CHOOSE_A_MODEL = {"AGENT_MODEL", "AGENT_MODEL_FACTORY", "OPENAI_API_KEY", "OPENAI_BASE_URL"}
# These providers have no default model, so a key alone chooses nothing.
PROVIDER_OF_KEY = {
    "ANTHROPIC_API_KEY": "anthropic",
    "GOOGLE_API_KEY": "google",
    "GEMINI_API_KEY": "google",
    "AZURE_OPENAI_API_KEY": "azure",
    "AWS_BEARER_TOKEN_BEDROCK": "bedrock",
}


def local_model_notice(chosen: set[str]) -> str | None:
    """The notice to print before starting the local model, or None if these settings choose another."""
    if chosen & CHOOSE_A_MODEL:
        return None
    return WEAK_MODEL + "".join(
        f"\n{key} is set, but no model is named. To use that key, add AGENT_MODEL={provider}:NAME.\n"
        for key, provider in PROVIDER_OF_KEY.items()
        if key in chosen
    )


def run() -> int:
    settings = CoreSettings.load()
    given = {**dotenv_values(".env", encoding="utf-8-sig"), **{k: v for k, v in os.environ.items() if v}}
    chosen = {name.upper() for name, value in given.items() if value}
    added: dict[str, str] = {}
    # Each child has a session of its own, so Ctrl-C reaches only us, and the service drains before the
    # servers that it needs are stopped.
    with contextlib.ExitStack() as running:
        if notice := local_model_notice(chosen):
            print(notice, flush=True)
            model = LocalModel(settings.agent_data_dir / "llama-server.log", start_new_session=True)
            added |= running.enter_context(model).settings
        if settings.agent_engine == "temporal" and "TEMPORAL_ADDRESS" not in chosen:
            added |= _start_temporal(settings.agent_data_dir, running)
        environment = {**os.environ, **{name: value for name, value in added.items() if name not in chosen}}
        return _serve(environment)


def _start_temporal(data_dir: Path, running: contextlib.ExitStack) -> dict[str, str]:
    port, ui_port = _usual_or_free(7233), _usual_or_free(8233)
    command = temporal_command(port, data_dir / "temporal.db", ui_port)
    log = data_dir / "temporal.log"
    running.enter_context(
        Process("temporal", command, log, ready=lambda: listening(ui_port), start_new_session=True)
    )
    print(f"Temporal is at 127.0.0.1:{port}, with its UI at http://127.0.0.1:{ui_port}\n", flush=True)
    return {"TEMPORAL_ADDRESS": f"127.0.0.1:{port}", "AGENT_TEMPORAL_UI_URL": f"http://127.0.0.1:{ui_port}"}


def _usual_or_free(usual: int) -> int:
    try:
        socket.create_server(("127.0.0.1", usual)).close()
    except OSError:
        return free_port()
    return usual


def _serve(environment: dict[str, str]) -> int:
    command = [sys.executable, "-m", "orchestrator", "serve"]
    service = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        return service.wait()
    except KeyboardInterrupt:
        # make passes a SIGTERM on, so one request to stop can arrive twice.
        _on_stop(signal.SIG_IGN)
        signal.signal(signal.SIGINT, lambda *_: service.kill())  # a second Ctrl-C skips the drain
        service.terminate()
        service.wait()
        return 0


def _on_stop(handler: "signal._HANDLER") -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, handler)


def main() -> None:
    _on_stop(signal.default_int_handler)
    try:
        sys.exit(run())
    except SetupError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
