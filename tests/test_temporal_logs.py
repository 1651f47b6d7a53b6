"""What Temporal's SDK may add to a worker's log."""

import asyncio

from temporalio import activity

import engines.temporal.worker  # noqa: F401


def test_a_cancelled_step_leaves_no_traceback_but_an_unexpected_error_does(caplog):
    for error in (asyncio.CancelledError("Activity cancelled"), KeyError("unexpected")):
        activity.logger.warning("Completing activity as failed", exc_info=error)

    assert [record.exc_info[0] for record in caplog.records] == [KeyError]
