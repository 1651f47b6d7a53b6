"""What a request at each limit costs in memory, and what refusing one past it costs in CPU."""

from contextlib import ExitStack, closing
from statistics import median

from benchmarks.contenders import Ours, new_ask
from benchmarks.field import ENGINES, Field
from benchmarks.results import Results
from e2e.harness.limits import CASES, Case, names_the_limit, serve
from e2e.harness.users import User

REFUSALS = 5


async def limits(field: Field, results: Results) -> None:
    for engine in ENGINES:
        costs = []
        for name, case in CASES.items():
            # A new process each time, since memory that an earlier request freed would hide this one's.
            with ExitStack() as running:
                ours = field.ours(running, engine)
                await ours.turn()
                mebibytes, seconds = _costs(ours, case)
            results.note(name, f"{engine}: MiB at the limit", mebibytes)
            results.note(name, f"{engine}: ms of CPU past it", seconds * 1000)
            costs.append((mebibytes, seconds))
        mebibytes, seconds = map(max, zip(*costs, strict=True))
        results.hold(engine, "The dearest request at a limit: peak memory added, MiB", mebibytes, "<", 100)
        results.hold(
            engine, "The dearest refusal of a request past a limit: CPU, ms", seconds * 1000, "<", 100
        )


def _costs(ours: Ours, case: Case) -> tuple[float, float]:
    with closing(User(ours.url, "token-of-customer-1")) as user:
        at, past = (case.build(user, str(new_ask()), size) for size in (case.limit, case.limit + 1))
        before = ours.mebibytes()
        serve(user, at)
        spent = []
        for _ in range(REFUSALS):
            began = ours.cpu_seconds()
            response = user.http.send(past)
            spent.append(ours.cpu_seconds() - began)
            if not names_the_limit(response, case):
                raise AssertionError(f"{ours.name} answered {response.status_code}: {response.text[:200]}")
    return ours.peak_mebibytes() - before, median(spent)
