from collections.abc import Callable

from orchestrator.testing import Call, Harness


def test_a_refund_over_50_waits_and_then_runs_once(agent_harness: Callable[..., Harness]) -> None:
    shop = agent_harness("catalog")
    shop.script(Call("shop__refund", order_id="A-2", amount=80, reason="broken"), "It is refunded.")

    [wait] = shop.say("A-2 is broken. Refund $80.").waits
    assert wait.kind == "approval" and shop.runs == []

    assert shop.approve().reply == "It is refunded."
    assert [run.name for run in shop.runs] == ["shop__refund"]
    assert (shop.data_dir / "refunds-A-2.txt").read_text() == "80.0\n"
