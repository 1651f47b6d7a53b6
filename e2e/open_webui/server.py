"""Installs Open WebUI without its local machine-learning libraries, and starts it."""

import json
import os
import secrets
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import httpx

from e2e.harness.stack import Stack
from e2e.harness.vouching import OPEN_WEBUI_SECRET
from scripts.process import Process, free_port, listening
from scripts.servers import install_once, tools_dir

VERSION = "0.12.4"
UNNEEDED = (
    "accelerate",
    "einops",
    "faster-whisper",
    "onnxruntime",
    "opencv",
    "pyarrow",
    "rapidocr",
    "sentence",
    "transformers",
)
OTHER_SERVICES = ("RAG", "IMAGES", "IMAGES_EDIT", "AUDIO_STT", "AUDIO_TTS", "AUDIO_REALTIME")


def _install(folder: Path) -> None:
    uv = Path(sys.executable).with_name("uv")
    subprocess.run(
        [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True
    )
    install = [uv, "pip", "install", "--quiet", "--no-config", "--python", folder]
    subprocess.run([*install, "--no-deps", f"open-webui=={VERSION}"], check=True)
    [package] = distributions(name="open-webui", path=[str(next(folder.glob("lib/*/site-packages")))])
    needs = [each for each in package.requires if "extra ==" not in each and not each.startswith(UNNEEDED)]
    subprocess.run([*install, *needs], check=True)


class OpenWebUI(Process):
    def __init__(self, stack: Stack):
        port, folder, api = free_port(), stack.folder / "open-webui", f"{stack.url}/v1"
        folder.mkdir()
        self.url = f"http://127.0.0.1:{port}"
        self.service_url = stack.url
        documented = {
            "OPENAI_API_BASE_URL": api,
            "OPENAI_API_KEY": stack.user("openwebui").token,
            "ENABLE_FORWARD_USER_INFO_HEADERS": "true",
            "FORWARD_USER_INFO_HEADER_JWT_SECRET": OPEN_WEBUI_SECRET,
            "OPENAI_API_CONFIGS": json.dumps({"0": {"headers": {"X-OpenWebUI-Task": "{{TASK}}"}}}),
            "BYPASS_MODEL_ACCESS_CONTROL": "true",
        }
        self_contained = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "DATA_DIR": str(folder),
            "WEBUI_SECRET_KEY": secrets.token_hex(32),
            "OFFLINE_MODE": "true",
            "ENABLE_OLLAMA_API": "false",
            "ENABLE_COMMUNITY_SHARING": "false",
            "ANONYMIZED_TELEMETRY": "false",
            "RAG_EMBEDDING_ENGINE": "openai",
            "BYPASS_EMBEDDING_AND_RETRIEVAL": "true",
            **{f"{service}_OPENAI_API_BASE_URL": api for service in OTHER_SERVICES},
        }
        program = install_once(tools_dir() / f"open-webui-{VERSION}", _install) / "bin" / "open-webui"
        super().__init__(
            "open-webui",
            [program, "serve", "--host", "127.0.0.1", "--port", str(port)],
            folder / "log",
            ready=lambda: listening(port),
            env=documented | self_contained,
            cwd=folder,
        )

    def wait_until_ready(self, timeout: float = 600) -> None:
        """Its first start compiles some thousands of modules."""
        super().wait_until_ready(timeout)

    def call(self, path: str, body: dict, token: str | None = None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = httpx.post(
            f"{self.url}/api/v1/{path}", json=body, headers=headers, timeout=90, trust_env=False
        )
        return response.raise_for_status().json()

    def add_user(self, name: str, admin: dict | None = None) -> dict:
        """The first, for whom there is no `admin`, becomes one."""
        account = {"name": name, "email": f"{name}@example.com", "password": secrets.token_hex(8)}
        if admin is None:
            return self.call("auths/signup", account)
        return self.call("auths/add", account | {"role": "user"}, admin["token"])
