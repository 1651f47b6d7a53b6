"""A pod agent that opens a port: it asks which one, calls a tool, and remembers what it has opened."""

from bridge.sdk import AgentError, Answer, Session, ToolError, run_agent


async def open_a_port(session: Session) -> Answer:
    opened = session.continuation.split(",") if session.continuation else []
    await session.progress(f"Working on: {session.goal}")

    port = (await session.ask("Which port?")).strip()
    while not (port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        port = (await session.ask("Give a number from 1 to 65535. Which port?")).strip()

    try:
        result = await session.call_tool("open-port", port)
    except ToolError as error:
        raise AgentError("port_not_opened", str(error)) from error

    opened.append(port)
    return Answer(f"{result.strip()} Opened so far: {', '.join(opened)}.", continuation=",".join(opened))


if __name__ == "__main__":
    run_agent(open_a_port)
