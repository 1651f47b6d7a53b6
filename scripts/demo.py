"""`make demo`: a support ticket that lives for eleven days, and through `kill -9`, in about a minute."""

import argparse
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from orchestrator.errors import SetupError
from scripts.demo_stage import Stage, until
from scripts.process import Process

TICKET = "ticket-4711"
COLOURS = {"customer": "cyan", "agent": "green", "manager": "magenta", "kill -9": "red", "start": "blue"}


class Demo:
    def __init__(self, stage: Stage, pause: float) -> None:
        self._stage = stage
        self._pause = pause
        self._console = Console(highlight=False)
        self._causes: dict[str, str] = {}
        """The message that began each turn."""
        self._effects: dict[str, str] = {}
        """The text that each turn should leave in the tools' ledger."""

    def play(self) -> bool:
        stage = self._stage
        self._scene("One ticket, eleven days")
        self._note("The days are pretend. The processes and the kills are real.")
        self._start(stage.temporal, stage.api, stage.worker)

        self._scene("Day 1, Friday: the ticket opens")
        self._answer(self._write("message", "My espresso grinder has not come."))
        self._note(f"Unless the customer writes again, it stays open for {_days(self._ticket())} days.")

        self._scene("Day 3, Sunday: two replies, 4 ms apart")
        for turn_id in self._write_two("It is order A-1002.", "I live at 12 Mill Lane."):
            self._answer(turn_id)

        self._scene("Day 4, Monday evening: a refund needs a manager")
        request = "Please refund my $180."
        [wait] = self._answer(self._write("refund", request))["waits"]
        self._note(f"The manager has gone home. The approval will keep for {_days(wait)} days.")

        self._scene("Day 5, Tuesday: everything dies")
        unanswered = [self._write("tracking", "Where is the parcel now?"), self._write("message", "Hello?")]
        self._await_tool(
            "ask-carrier", "A tool is talking to the carrier, and a message is queued behind it."
        )
        self._kill(stage.api, stage.worker, stage.temporal)
        self._start(stage.api)
        unanswered.append(self._write("message", "Is anyone there?"))
        self._note("Accepted, with Temporal still down.")
        self._start(stage.temporal, stage.worker)
        for turn_id in unanswered:
            self._answer(turn_id)

        self._scene("Later that day: the manager approves, and the worker dies again")
        self._line("manager", "Approve.")
        decide = f"/approvals/{wait['id']}"
        paying = stage.call("manager", decide, {"approve": True})["turn_id"]
        self._causes[paying], self._effects[paying] = "(the manager approves)", request
        self._await_tool("refund", "The money has left, but nobody has been told yet.")
        self._kill(stage.worker)
        self._line("manager", "Did that work? Approve.")
        stage.call("manager", decide, {"approve": True})
        self._start(stage.worker)
        self._answer(paying)

        self._scene("Day 11, Monday: the last word")
        self._answer(self._write("message", "The money has arrived. Thank you!"))
        return self._reckon()

    def _reckon(self) -> bool:
        self._scene("The record")
        turns, ledger = self._ticket()["turns"], self._stage.ledger()
        table = Table("Turn", "Input", "Reply", box=None, header_style="dim")
        for turn in turns:
            reply = (turn.get("result") or turn["status"]).partition(" with `")[0]
            table.add_row(str(turn["number"]), Text(self._causes.get(turn["id"], "?")), Text(reply))
        self._console.print(table, "")
        checks = {
            "Each message was answered once": sorted(self._causes)
            == sorted(turn["id"] for turn in turns if turn["status"] == "succeeded"),
            "The tools' own ledger has them in order": [entry["text"] for entry in ledger]
            == [self._effects[turn_id] for turn_id in self._causes if turn_id in self._effects],
            "The refund was paid once": sum(entry["tool"] == "refund" for entry in ledger) == 1,
        }
        for claim, holds in checks.items():
            self._console.print(f"  [bold green]yes[/]  {claim}" if holds else f"  [bold red]NO [/]  {claim}")
        return all(checks.values())

    def _post(self, kind: str, text: str) -> str:
        event = {"source": "helpdesk", "event": kind, "text": text}
        body = {"request": text, "session_id": TICKET, "event": event}
        return str(self._stage.call("helpdesk", "/invoke", body)["id"])

    def _write(self, kind: str, text: str, turn_id: str | None = None) -> str:
        """Post a message, and return its turn. `turn_id` is given if it has been posted already."""
        self._line("customer", text)
        turn_id = turn_id or self._post(kind, text)
        self._causes[turn_id] = text
        if kind != "refund":
            self._effects[turn_id] = text
        return turn_id

    def _write_two(self, first: str, second: str) -> list[str]:
        """Send two messages without waiting, so that their order is that in which they arrive."""
        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(self._post, "message", first)
            time.sleep(0.004)
            texts = {self._post("message", second): second, sending.result(): first}
        arrived = [turn["id"] for turn in self._ticket()["turns"] if turn["id"] in texts]
        return [self._write("message", texts[turn_id], turn_id) for turn_id in arrived]

    def _answer(self, turn_id: str) -> Any:
        def ended() -> Any:
            turn = self._stage.call("helpdesk", f"/invoke/{turn_id}")
            return turn["status"] != "pending" and turn

        with self._console.status(""):
            turn = until(ended, "an answer")
        self._line("agent", turn.get("error") or turn["result"])
        time.sleep(self._pause)
        return turn

    def _await_tool(self, tool: str, note: str) -> None:
        until(lambda: any(entry["tool"] == tool for entry in self._stage.ledger()), f"{tool} to start")
        self._line("", note)

    def _kill(self, *processes: Process) -> None:
        for process in processes:
            process.kill()
        self._line("kill -9", _listed(processes))
        time.sleep(2 * self._pause)

    def _start(self, *processes: Process) -> None:
        with self._console.status(""):
            for process in processes:
                process.start(wait=False)
            for process in processes:
                process.wait_until_ready()
        self._line("start", _listed(processes))

    def _ticket(self) -> Any:
        return self._stage.call("helpdesk", f"/conversations/{TICKET}")

    def _scene(self, title: str) -> None:
        time.sleep(self._pause)
        self._console.line()
        self._console.rule(f"[bold]{title}", align="left", style="dim")
        time.sleep(self._pause / 2)

    def _note(self, text: str) -> None:
        self._line("", text)
        time.sleep(self._pause)

    def _line(self, who: str, text: str) -> None:
        row = Table.grid(padding=(0, 2))
        row.add_column(width=10, justify="right", style=f"bold {COLOURS.get(who, '')}")
        row.add_row(who, Text(text, style="" if who else "dim italic"))
        self._console.print(row)


def _listed(processes: tuple[Process, ...]) -> str:
    return ", ".join(f"{process.name} (pid {process.pid})" for process in processes)


def _days(record: dict[str, str]) -> int:
    return round((datetime.fromisoformat(record["deadline"]) - datetime.now(UTC)).total_seconds() / 86400)


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.demo", description=__doc__)
    parser.add_argument("--pause", type=float, default=1.5, help="seconds to read each line in")
    pause = max(parser.parse_args().pause, 0)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="demo-") as folder, Stage(Path(folder)) as stage:
            sys.exit(0 if Demo(stage, pause).play() else 1)
    except SetupError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
