"""`check` and `tool run` on typed tools."""

from tests.catalog.manifest_samples import manifest, text_of, tool

SHOP = """
import datetime
from orchestrator.tools import current_run
print("Connecting.")
def weekday(on: datetime.date):
    run = current_run()
    run.progress("Looking.")
    return f"{on:%A} {run.session_id} {run.metadata['plan']}"
"""


def test_check_fails_on_a_tool_that_cannot_work_and_the_others_still_run(cli, tmp_path):
    shop = manifest("ToolSet", "shop", python="shop", allowedRoles=["customer"])
    wrong = tool("wrong", python="shop:weekday", parameters={"required": ["day"]})
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "tools.yaml").write_text(text_of(shop, wrong))

    checked = cli("check", ".")
    options = "--session", "chat-1", "--metadata", '{"plan": "pro"}'
    ran = cli("tool", "run", "shop__weekday", '{"on": "2026-01-01"}', *options, AGENT_CATALOG=".")

    assert checked.returncode == 1 and 'Tool "wrong": No call to shop:weekday could succeed' in checked.stdout
    assert (ran.stdout, ran.stderr) == ("Thursday chat-1 pro\n", "Connecting.\nLooking.\n")
