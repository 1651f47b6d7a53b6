"""The agent loop: pure decisions about what happens next. Nothing here does I/O or reads a clock.

A `Turn` is the loop's whole state. `decide.next_action` makes every move that needs no I/O, and returns the
first action that does, such as `CallModel`. A step in `engines.steps` performs it, and hands the result to an
`on_...` function here. That changes the turn, and notes in `Turn.writes` what has to be stored. The step
commits both together, before anything acts on them, so a turn can resume from any commit in any process.

A turn starts from a message, a closed wait or a run's report (`opening`), and asks the model (`model_calls`).
A reply with no calls is the answer. Otherwise each call becomes a `Task`, and the calls are a round. When no
task of a round can move, the round enters the transcript whole (`rounds`), and the model is asked again. If a
task is still waiting then, the turn ends; closing the wait starts another, at the wait's `ResumePoint`.
Before the top frame asks the model, or ends with its answer, it reads what steers it (`steering`).

    Stage      The task                           Action      Next stage                     Decided in
    ---------  ---------------------------------  ----------  -----------------------------  ----------
    ASKED      has yet to pass the gate           CheckGate   LAUNCHED, DELEGATED, WAITING,  launching
                                                              or SETTLED if it is refused
    SEARCHING  is a call to `search_tools`, or    Search      SETTLED                        builtin,
               one about schedules                Plan                                       schedule_tools
    LAUNCHED   has a run, claimed in the store    FollowRuns  SETTLED; WAITING if its agent  launching
                                                              waits; ASKED for a new link
    DELEGATED  is a sub-agent, in a new `Frame`   (its own)   SETTLED, or WAITING with it    sub_agents
    WAITING    needs a person, a client or time   (none)      ASKED if approved or linked;   opening
                                                              otherwise SETTLED
    SETTLED    has its `Outcome`                  (none)

A task starts as ASKED, except for the loop's own tools and the client's, which need no gate. A pod agent's
question or call is a task too, and `AnswerAgents` returns its outcome to the agent. A failure or a cancel
stops the saga's runs (`StopSaga`), and then its compensations are tasks like any other (`saga`).

The frames are a tree: each sub-agent of a round has its own, within a limit, and goes through its rounds at
its own pace. `Turn.frame` is the one whose move is being made. If several can act, the action is
`SideBySide`, and `decide.next_actions` has one for each. Their results come back one at a time and in any
order, so nothing that outlasts a round may depend on that order: ids come from the frame, and results and
waits are put in call order. An undoing ends every frame but those that lead to the call that failed.
"""
