"""The `orchestrator controller` command."""


def controller() -> None:
    """Turn ToolRuns and AgentRuns into Jobs, in a cluster that has no controller for them."""
    import asyncio
    import signal

    from orchestrator.controller.service import run_controller
    from orchestrator.settings.cluster import ControllerSettings
    from orchestrator.telemetry.logs import set_up_logging

    settings = ControllerSettings.load()
    set_up_logging()

    async def until_signalled() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await run_controller(settings, stop)

    asyncio.run(until_signalled())
