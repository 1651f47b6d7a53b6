import pytest

from orchestrator.wording import in_dollars


@pytest.mark.parametrize(
    ("amount", "shown"),
    [(0, "$0.00"), (0.000412, "$0.00041"), (0.01, "$0.01"), (0.0999, "$0.10"), (1234.5, "$1,234.50")],
)
def test_a_small_cost_is_not_shown_as_nothing(amount, shown):
    assert in_dollars(amount) == shown
