"""Looks at a conversation's workflow as an operator would, through the `temporal` command."""

import asyncio
import base64
import contextlib
import json
import sqlite3

from temporalio.client import Client

from e2e.harness.waiting import eventually


def workflow_of(stack, session):
    """A workflow's id is its conversation's, which only the store knows."""
    with contextlib.closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite")) as store:
        return store.execute("SELECT id FROM conversations WHERE session_id = ?", [session]).fetchone()[0]


def histories_of(stack, session):
    async def fetch():
        client = await Client.connect(stack.servers.temporal.address)
        runs = client.list_workflows(f"WorkflowId = '{workflow_of(stack, session)}'")
        return [history async for history in runs.map_histories()]

    return asyncio.run(fetch())


def workflow(stack, session, command, *more):
    arguments = "workflow", command, "--workflow-id", workflow_of(stack, session), "-o", "json", *more

    def found():
        # The workflow starts a moment after its turn is accepted.
        done = stack.servers.temporal.cli(*arguments)
        assert done.returncode == 0 or "not found" in done.stderr, done.stderr
        return done.returncode == 0 and json.loads(done.stdout)

    return eventually(found, "the workflow")


def status(stack, session):
    return workflow(stack, session, "query", "--name", "status")["queryResult"][0]


def details(stack, session):
    return workflow(stack, session, "metadata")["queryResult"][0]["currentDetails"]


def activities(stack, session):
    """Each finished activity's summary, followed by `!` and the code if it failed."""
    scheduled, found = {}, []
    for event in workflow(stack, session, "show")["events"]:
        if attributes := event.get("activityTaskScheduledEventAttributes"):
            summary = event.get("userMetadata", {}).get("summary")
            name = attributes["activityType"]["name"]
            scheduled[event["eventId"]] = json.loads(base64.b64decode(summary["data"])) if summary else name
            assert scheduled[event["eventId"]].startswith(name)
        elif attributes := event.get("activityTaskCompletedEventAttributes"):
            found.append(scheduled[attributes["scheduledEventId"]])
        elif attributes := event.get("activityTaskFailedEventAttributes"):
            code = attributes["failure"]["applicationFailureInfo"]["type"]
            found.append(f"{scheduled[attributes['scheduledEventId']]} ! {code}")
    return found
