import json

import pytest


def test_init_makes_a_catalog_that_passes_check(cli):
    assert cli("init").returncode == 0
    result = cli("check", AGENT_CATALOG="catalog")
    assert result.stdout == "catalog has no mistakes: 5 tools, 1 agent, 1 skill, 1 route.\n"


def test_init_overwrites_nothing(cli, tmp_path):
    (tmp_path / "tools.yaml").write_text("mine")
    result = cli("init", ".")
    assert result.returncode == 1
    assert "already has tools.yaml" in result.stderr
    assert [path.read_text() for path in tmp_path.glob("*.*")] == ["mine"]


def test_init_can_make_a_python_project_and_overwrites_nothing_in_it(cli, tmp_path):
    assert "cd my-agent" in cli("init", "--python").stdout
    assert "has no mistakes: 2 tools" in cli("check", "my-agent/catalog").stdout
    (tmp_path / "my-agent/README.md").unlink()

    again = cli("init", "--python")

    assert "already has catalog/shop.py, catalog/shop.yaml, test_shop.py" in again.stderr
    assert not (tmp_path / "my-agent/README.md").exists()


def test_check_names_every_mistake_and_fails(cli, tmp_path):
    cli("init")
    tools = tmp_path / "catalog" / "tools.yaml"
    tools.write_text(
        tools.read_text().replace("By: reverse-credit", "By: reverse-credt").replace("desk:list", "desk:l")
    )
    result = cli("check", "catalog")
    assert result.returncode == 1
    assert 'catalog/tools.yaml:4: Tool "list-orders": python names "l_orders"' in result.stdout
    assert 'which does not exist. Did you mean "reverse-credit"?' in result.stdout
    assert "2 mistakes" in result.stderr


def test_tool_run_asks_for_approval_and_then_has_a_real_effect(cli):
    call = ("tool", "run", "issue-credit", '{"order_id": "A-1002", "amount": 120}')
    assert "Add --approve" in cli(*call).stderr
    approved = cli(*call, "--approve")
    assert '"status": "paid"' in approved.stdout, approved.stderr
    assert (
        json.loads(cli("tool", "run", "look-up-order", '{"order_id": "A-1002"}').stdout)["refundable"] == 60
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["list-orders", "--role", "guest"], "list-orders"),
        (["reverse-credit", '{"result": "{}"}'], "reverse-credit"),
        (["look-up-order", "{order_id: 1}"], "not valid JSON"),
        (["look-up-order"], "'order_id' is a required property"),
        (["issue-credit", '{"order_id": "A-1001", "amount": 5}', "--subject", "x"], "no order A-1001"),
    ],
)
def test_a_refused_or_failed_call_is_an_error_without_a_traceback(cli, arguments, words):
    result = cli("tool", "run", *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr
    assert "Traceback" not in result.stderr
