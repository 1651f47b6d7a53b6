"""python -m e2e.open_webui [langgraph|temporal]"""

import json
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

from e2e.harness import file_tools
from e2e.harness.browsing import chromium
from e2e.harness.catalog import count_tool, tool
from e2e.harness.services import Servers
from e2e.harness.stack import Stack
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING
from e2e.open_webui.checks import Checks
from e2e.open_webui.server import VERSION, OpenWebUI


def run(checks: Checks, folder: Path) -> bool:
    passed = True
    for name in (name for name in vars(Checks) if name.startswith("check_")):
        try:
            checks.tab.new_chat()
            getattr(checks, name)()
            print(f"ok      {name}", flush=True)
        except Exception:
            passed = False
            print(f"FAILED  {name}\n{traceback.format_exc()}", flush=True)
        checks.tab.page.screenshot(path=folder / f"{name}.png")
    return passed


def main(engine: str = "langgraph") -> int:
    folder = Path(tempfile.mkdtemp(prefix="open-webui-"))
    print(f"Open WebUI {VERSION} on the {engine} engine. Logs and screenshots: {folder}", flush=True)
    env = VOUCHING | {"AGENT_OPENWEBUI_ROLES_BY_USER": json.dumps({"bob@example.com": ["manager"]})}
    manifests = [count_tool("refund", approval="always"), count_tool("audit", allowedRoles=["manager"])]
    manifests += [tool(name, python=f"file_tools:{name}") for name in ("write", "chart")]
    with Servers(folder) as servers:
        stack = Stack(servers, engine, env=env, identities=OPEN_WEBUI, manifests=manifests)
        shutil.copy(file_tools.__file__, stack.catalog.folder)
        with stack, OpenWebUI(stack) as webui, chromium() as browser:
            admin = webui.add_user("root")
            users = (webui.add_user(name, admin) for name in ("ann", "bob"))
            return 0 if run(Checks(stack, webui, browser, admin, *users), folder) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
