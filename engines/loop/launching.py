"""What the gate's decision on a call, and each update of its run, mean for the turn."""

from dataclasses import dataclass

from engines.loop import announcements, builtin, continuations, interruptions, repeats, sub_agents, threads
from engines.loop.arguments import call_with, callable_name
from engines.loop.gate import (
    ApprovalNeeded,
    CallOrigin,
    Effect,
    GateDecision,
    GateRequest,
    LinksNeeded,
    Permit,
    Refusal,
    expiry_code,
)
from engines.loop.inputs import Resumption
from engines.loop.progress import Milestone
from engines.loop.runs import OUTCOME_UNKNOWN, Activity, AgentRequest, Run, RunState, derive_id
from engines.loop.tasks import Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Call, Caller, Outcome
from engines.loop.waiting import open_wait, park_run
from engines.loop.waits import Wait, WaitKind

MAX_DEPTH = 3
MAX_CAUSE_CHARS = 400
CALL_FAILED = "call_failed"
"""A graph was stopped by the failure of its call to a tool with `onFailure: compensate`."""
UNKNOWN = Outcome(
    "The run was interrupted, and may or may not have taken effect. It was not run again.", OUTCOME_UNKNOWN
)


@dataclass(frozen=True, slots=True)
class RunUpdate:
    """What is known of a run."""

    run: Run
    requests: tuple[AgentRequest, ...] = ()
    """The run's requests that no turn has taken up yet."""
    owed: int = 0
    """The number of requests that were taken up and are still unanswered."""
    state: RunState | None = None
    """What its launcher has just said of a run that goes on."""
    activity: tuple[Activity, ...] = ()
    """What it has done by itself that no turn has taken in yet."""
    waits: tuple[Wait, ...] = ()
    """The waits that earlier turns have opened for it, if it keeps a thread."""


def gate_request_for(turn: Turn, task: Task) -> GateRequest:
    return GateRequest(
        turn.caller,
        task.call,
        task.origin,
        turn.conversation_id,
        turn.id,
        task.id,
        agent=None if task.origin is CallOrigin.COMPENSATION else task.agent or turn.frame.agent,
        approved=task.approved,
        link_flow=turn.progress.setup.link_flow,
        expired=task.expired,
        link_code=task.link_code,
        is_edited=task.original is not None,
    )


def gate_request_for_edit(
    wait: Wait, call: Call, caller: Caller, task: Task, agent: str | None, conversation_id: str, turn_id: str
) -> GateRequest:
    """The request that tries out an approver's edit. The gate answers it with no permit."""
    asked = caller, call, task.origin, conversation_id, turn_id, task.id, agent
    return GateRequest(*asked, approved=wait.digest, is_edited=True, replaces=wait.arguments)


def on_decision(turn: Turn, task: Task, decision: GateDecision, place: str, now: float) -> None:
    if repeats.join_earlier(turn, task, decision):
        return
    if isinstance(decision, Permit) and decision.effect is Effect.RUN and not task.word:
        task.uses = decision.agent or continuations.name_for(task, decision)
        if sub_agents.must_queue(turn, task):  # It comes back to the gate when its turn has come.
            task.link_code = None
            return
    turn.writes.decisions.append((gate_request_for(turn, task), decision))
    reported, task.expired, task.link_code = task.expired, None, None
    match decision:
        case Refusal(outcome):
            task.settle(outcome)
        case ApprovalNeeded() | LinksNeeded() if task.origin is CallOrigin.COMPENSATION:
            task.settle(Outcome("It needs an account that is not linked.", "link_required"))
        case ApprovalNeeded(digest, roles, timeout):
            task.compensate_on_failure = decision.compensate_on_failure
            open_wait(
                turn,
                task,
                WaitKind.APPROVAL,
                now,
                timeout,
                approver_roles=roles,
                digest=digest,
                shown=decision.arguments,
            )
        case LinksNeeded(missing, instructions):
            open_wait(turn, task, WaitKind.LINK, now, text=instructions, links=missing)
        case Permit() if reported:
            task.settle(Outcome("Its credential has expired, and is not one that the user links.", reported))
        case Permit():
            _on_permit(turn, task, decision, place, now)


def _on_permit(turn: Turn, task: Task, permit: Permit, place: str, now: float) -> None:
    task.compensate_on_failure, task.return_direct = permit.compensate_on_failure, permit.return_direct
    match permit.effect:
        case Effect.LOAD_SKILL:
            task.skill = permit.name
            where = f'its text is under "Skill: {permit.name}" in your instructions'
            task.settle(Outcome(f"Loaded: {where}. Go on from there."))
            turn.progress.direct &= not turn.at_top
        case Effect.ENTER_AGENT if len(turn.path) > MAX_DEPTH:
            task.settle(Outcome(f"Agents nest at most {MAX_DEPTH} deep. Do this yourself.", "too_deep"))
        case Effect.ENTER_AGENT:
            task.stage, task.max_steps = Stage.DELEGATED, permit.max_steps
            task.agent, task.goal = permit.agent or permit.name, permit.goal
            turn.progress.milestones.append(Milestone("tool_started", task.call.name, task.id))
        case Effect.RUN:
            thread = None
            if permit.keeps_thread and permit.agent:
                thread = threads.input_for(turn, task, permit.agent, permit.goal)
            token = turn.memory.continuations.get(continuations.name_for(task, permit))
            run = Run(
                id=task.id,
                conversation_id=turn.conversation_id,
                turn_id=turn.id,
                saga_id=turn.saga_id,
                caller=turn.caller,
                name=permit.name,
                arguments=permit.arguments,
                launcher=permit.launcher,
                place=place,
                started_at=now,
                session_id=turn.session_id,
                metadata=turn.progress.setup.metadata,
                plain=permit.plain,
                links=permit.links,
                continuation=None if task.word else token,
                idempotent=permit.idempotent,
                compensated_by=None if task.origin is CallOrigin.COMPENSATION else permit.compensated_by,
                thread=thread,
                files=turn.files,
                is_compensation=task.origin is CallOrigin.COMPENSATION,
            )
            task.stage = Stage.LAUNCHED
            turn.writes.runs.append(run)
            turn.claimed[run.id] = (permit, run)
            turn.progress.milestones.append(Milestone("tool_started", task.call.name, task.id))


def may_launch_again(run: Run, state: RunState) -> bool:
    if state is RunState.UNKNOWN:
        # An agent with a thread goes on from what it last saved.
        return run.idempotent or run.thread is not None
    return state in (RunState.NOT_STARTED, RunState.SUSPENDED)


def refusal_to_relaunch(decision: GateDecision, state: RunState) -> Outcome:
    if state is RunState.UNKNOWN:
        return UNKNOWN
    if isinstance(decision, Refusal):
        return decision.outcome
    what = "was stopped part-way" if state is RunState.SUSPENDED else "did not run"
    return Outcome(f"The call is no longer permitted as it stands, and {what}.", "not_allowed")


def on_update(turn: Turn, task: Task, update: RunUpdate, now: float) -> bool:
    """Act on what a launched run has done. False if there is nothing to do but wait for it."""
    run = update.run
    asked = [other for other in turn.frame.tasks if other.word and other.word.run_id == run.id]
    if run.outcome:  # Nobody is left to take the answers.
        turn.progress.waits = [each for each in turn.progress.waits if each[0].run_id != run.id]
    if run.turn_id != turn.id and update.state is not RunState.ASKING:
        # A turn that is queued behind this one has taken the run over.
        task.stage = Stage.WAITING
        if isinstance(turn.input, Resumption):
            turn.progress.notes.append(announcements.taken_over(run.name, run.turn_id))
        return True
    threads.on_activity(turn, run, update.activity)
    if run.outcome:
        turn.writes.ended.append(run)
        _on_outcome(turn, task, run, run.outcome)
    elif update.requests:
        for request in update.requests:
            _take_up(turn, run, request, now)
    elif update.owed and update.state is not RunState.ASKING and all(t.stage is Stage.WAITING for t in asked):
        park_run(turn, task)
        turn.writes.parked.append(run)
        if update.waits:
            turn.progress.notes.append(announcements.remind(update.waits))
    else:
        return bool(update.activity)
    return True


def id_after_relink(run_id: str) -> str:
    """The id of the call that takes the place of a run whose credential had expired."""
    return derive_id("run", run_id, "relink")


def ending_from(task: Task) -> Outcome | None:
    """The outcome of the run that asked, if this answer stops it. An agent can be told of any other."""
    assert task.word and task.outcome
    if task.outcome.ok:
        return None
    if task.compensate_on_failure and task.origin is CallOrigin.MODEL:
        return Outcome(f"It was stopped, since `{task.call.name}` failed. {task.outcome}", CALL_FAILED)
    return task.outcome if task.word.kind == "question" and not task.word.is_approval else None


def on_answered(turn: Turn, task: Task, request: AgentRequest) -> None:
    turn.frame.tasks.remove(task)
    turn.writes.answered.append(request)


def finish_task(turn: Turn, task: Task, outcome: Outcome) -> None:
    turn.deliver(outcome.files)
    task.settle(outcome)
    turn.progress.milestones.append(Milestone("tool_finished", task.call.name, task.id, outcome.code))


def _on_outcome(turn: Turn, task: Task, run: Run, outcome: Outcome) -> None:
    finish_task(turn, task, outcome)
    if run.thread and outcome.code == CALL_FAILED:
        # As the reply, its failure is the turn's, which undoes the saga anyway.
        task.compensate_on_failure |= not run.thread.is_reply
    if outcome.ok:
        threads.on_success(turn, run)
    if outcome.continuation is not None and not task.word:
        continuations.keep(turn, continuations.name_for(task, run), outcome.continuation)
    if outcome == interruptions.CRASHED and task.origin is not CallOrigin.COMPENSATION:
        interruptions.on_crashed_run(turn, run)
    elif outcome.code == OUTCOME_UNKNOWN and task.origin is not CallOrigin.COMPENSATION:
        # The first line says why, and the user gets it whatever the model makes of it.
        why = outcome.text.partition("\n")[0][:MAX_CAUSE_CHARS]
        turn.progress.notes.append(f"The outcome of `{task.call.name}` is unknown ({OUTCOME_UNKNOWN}). {why}")
    expired = any(outcome.code == expiry_code(link.provider) for link in run.links)
    if expired and task.origin is not CallOrigin.COMPENSATION:
        # Back to the gate, which asks for a new link. The call then runs anew, so an approval is spent.
        task.id, task.stage, task.outcome = id_after_relink(task.id), Stage.ASKED, None
        task.expired, task.approved = outcome.code, None


def _take_up(turn: Turn, run: Run, request: AgentRequest, now: float) -> None:
    task_id = derive_id("run", run.id, request.seq)
    is_question = request.kind == "question" and not request.is_approval
    if is_question:
        call = call_with(task_id, builtin.ASK_USER.name, {"question": request.text})
    else:
        given = {"input": request.text} if request.arguments is None else request.arguments
        call = call_with(task_id, callable_name(request.tool), given)
    # A pod agent's `toolRefs` are its allowance. The others call as a model does, with the caller's roles.
    task = Task(task_id, call, CallOrigin.MODEL if run.thread else CallOrigin.POD_AGENT, word=request)
    task.agent = run.name
    turn.frame.tasks.append(task)
    turn.writes.taken.append(request)
    if is_question:
        builtin.ask(turn, task, request.text, now)
    elif request.is_approval:
        timeout, roles = request.approval_timeout, request.approver_roles
        open_wait(turn, task, WaitKind.APPROVAL, now, timeout, text=request.text, approver_roles=roles)
