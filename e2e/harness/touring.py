"""A visitor who follows every link of the pages, and double-clicks each kind of button once."""

import html
import re
import sqlite3
from collections import deque
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from starlette.routing import compile_path

from e2e.harness.waiting import eventually
from scripts.servers import ROOT

DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 340, "height": 700}, "has_touch": True}
_BUTTONS = "button:enabled:not([hidden], [inert] *), a[download]"
_LABEL = re.compile(r"<button[^>]*>(?:\s|<span[^>]*>)*([^<]*?)\s*<")
_ADDRESS = re.compile(r'(?:href|value)="[^"#]*?(/sessions/[^"#]*)')
_VARIED = ("/c/{session_id:path}", "/all/{key}", "/approvals/{wait_id}/edit")
_LIVE = "[data-events]"
_MOVING = """SELECT turns.id FROM turns JOIN conversations ON conversations.id = conversation_id
    WHERE finished_at IS NULL AND held_by IS NULL AND conversation_id NOT IN
        (SELECT conversation_id FROM turns WHERE id = ? AND finished_at IS NULL AND NOT cancel_requested)"""
_UNFOLD = "() => document.querySelectorAll('details').forEach((each) => (each.open = true))"
_LOOK = """(buttons) => buttons.map((each) => {
    const drawer = each.closest('[popover]');
    const isShut = drawer && !drawer.checkVisibility();
    const form = each.type === 'submit' ? each.form : null;
    return {
        label: each.innerText.trim(),
        action: form ? new URL(form.getAttribute('action') ?? '', location).href : '',
        shown: isShut || each.checkVisibility(),
        drawer: isShut && drawer.id,
        opens: each.getAttribute('popovertarget'),
        posts: form?.method === 'post',
        stays: !form || form.matches('.decision, body:has([data-events]) .composer'),
        isLive: document.querySelector('[data-events]') !== null,
        // What may take other buttons away comes after them.
        rank: !form || form.matches('.composer') ? 0 : each.matches('.me *, .danger') ? 2 : 1,
    };
})"""
_GET_READY = """(button, token) => {
    for (const field of button.form?.querySelectorAll('[required], [type=search]') ?? [])
        field.value ||= field.type === 'password' ? token : 'refund';
    // A new button ignores the pointer for a moment, which need not be waited for.
    button.getAnimations().forEach((each) => each.finish());
    window.isOld = true;
}"""
_COVERED = """(buttons) => buttons.filter((each) => each.checkVisibility()).filter((each) => {
    each.getAnimations().forEach((animation) => animation.finish());
    each.scrollIntoView({block: 'center'});
    const {x, y, width, height} = each.getBoundingClientRect();
    return !each.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}).map((each) => each.innerText)"""
_HARD_TO_USE = """() => [...document.querySelectorAll('button, .button, summary, input, select, textarea')]
    .filter((each) => each.checkVisibility({visibilityProperty: true})).flatMap((each) => {
    const isField = each.matches('input, select, textarea');
    const name = each.ariaLabel ?? (isField ? each.labels[0] : each)?.innerText.trim();
    const target = each.matches('[type=checkbox], [type=radio]') ? each.labels[0] ?? each : each;
    const isSmall = matchMedia('(pointer: coarse)').matches && target.getBoundingClientRect().height < 24;
    return !name ? [`${each.outerHTML} has no label`] : isSmall ? [`${name} is too small to tap`] : [];
})"""


def routes(method: str) -> list[str]:
    """The pages' routes, as their source declares them. Those without parameters come first."""
    source = "".join(path.read_text() for path in (ROOT / "orchestrator/web/pages").glob("*.py"))
    found = set(re.findall(rf'@routes\.{method}\(\s*"([^"]+)"', source))
    return sorted(found, key=lambda path: (path.count("{"), path))


class Tour:
    def __init__(self, tab, token: str, database: Path, refused: set[str], stalled: str):
        """The buttons in `refused` are expected to get a 4xx. The turn `stalled` runs until cancelled."""
        self.tab, self._token, self._database, self._refused = tab, token, database, refused
        self._stalled = stalled
        self._may_sign_out, self._laid_out = False, set()
        self._patterns = {
            method: {path: compile_path(f"/sessions{path}")[0] for path in routes(method)}
            for method in ("get", "post")
        }
        self.visited, self.posted, self.seen, self.pressed, self.faults = set(), set(), set(), set(), []
        self._queue, self._known, self._shapes, self._posts = deque(), set(), set(), []
        tab.on("request", lambda request: request.method == "POST" and self._posts.append(request))

    def run(self, *also: str) -> None:
        """Begin with the page that is open. Of pages that are alike, only one is opened in the browser."""
        self._queue += also
        self._explore()
        while self._queue:
            answer = self.tab.request.get(path := self._queue.popleft())
            if answer.status >= 500:
                self.faults.append(f"{path} answers {answer.status}")
            if not (answer.ok and answer.headers["content-type"].startswith("text/html")):
                continue
            labels = frozenset(_LABEL.findall(text := answer.text()))
            shape = self._route(answer.url), labels, "pulse" in text
            if shape not in self._shapes or labels & {label for label, *_ in self.seen - self.pressed}:
                self._shapes.add(shape)
                self.tab.goto(path)
                self._explore(path)
        self._may_sign_out = True
        self.tab.goto("/sessions/")
        self._explore()

    def _explore(self, path: str | None = None) -> None:
        """Press the open page's new buttons, and those of wherever they lead."""
        while button := self._next_button():
            before = self._route(self.tab.url)
            self._press(button)
            if self._route(self.tab.url) != before:
                self._explore()
                if path is None or not self.tab.request.get(path).ok:
                    return
                self.tab.goto(path)

    def _press(self, button: dict) -> None:
        tab, name = self.tab, f"{button['label']} on {self._route(self.tab.url)}"
        self.pressed.add(button["kind"])
        element, said = tab.locator(_BUTTONS).nth(button["index"]), len(tab.complaints)
        if button["drawer"]:
            tab.locator(f"[popovertarget={button['drawer']}]").click()
        element.evaluate(_GET_READY, self._token)
        self._posts.clear()
        element.dblclick()
        if not button["stays"]:
            tab.wait_for_function("() => !window.isOld")
            tab.wait_for_load_state()
        tab.locator("[data-sending]").wait_for(state="detached")
        if button["opens"]:
            if not tab.locator(f"#{button['opens']}").is_visible():
                self.faults.append(f"{name} opens nothing")
            tab.keyboard.press("Escape")
        if len(self._posts) != button["posts"]:
            self.faults.append(f"{name} posts {len(self._posts)} times")
        for request in self._posts[:1]:
            self.posted.add(self._route(request.url, "post"))
            self._repeat(request, name)
        if button["label"] in self._refused:
            del tab.complaints[said:]
        if button["posts"]:
            self._settle()

    def _settle(self) -> None:
        """A live page redraws as its turns go on, which would move or take away the next button."""
        eventually(lambda: not self._query(_MOVING, self._stalled), "the turns to end")
        if self.tab.locator(_LIVE).count():
            self._check()
            self.tab.reload()

    def _repeat(self, request, name: str) -> None:
        """Without the script, both clicks reach the service."""
        before, form = self._counts(), {"content-type": "application/x-www-form-urlencoded"}
        answer = self.tab.request.post(request.url, data=request.post_data, headers=form, max_redirects=0)
        if answer.status >= 500 or any(count > before[table] for table, count in self._counts().items()):
            self.faults.append(f"{name}, sent again, answers {answer.status} or acts again")

    def _counts(self) -> dict[str, int]:
        tables = "conversations", "turns", "schedules", "shares"
        return {each: self._query(f"SELECT count(*) FROM {each}")[0][0] for each in tables}

    def _query(self, statement: str, *values: str) -> list[tuple]:
        with closing(sqlite3.connect(self._database)) as store:
            return store.execute(statement, values).fetchall()

    def _next_button(self) -> dict | None:
        self._check()
        new = []
        for index, each in enumerate(self.tab.locator(_BUTTONS).evaluate_all(_LOOK)):
            target = self._route(each["action"], "post" if each["posts"] else "get")
            kind = each["label"], target, each["isLive"] and target not in ("", "/sign-out")
            if each["shown"] and kind not in self.pressed and (self._may_sign_out or target != "/sign-out"):
                self.seen.add(kind)
                new.append(each | {"index": index, "kind": kind})
        return min(new, key=lambda each: each["rank"], default=None)

    def _check(self) -> None:
        tab, route = self.tab, self._route(self.tab.url)
        self.visited.add(route)
        tab.evaluate(_UNFOLD)
        text = tab.content()
        if (shape := (route, frozenset(_LABEL.findall(text)))) not in self._laid_out:
            self._laid_out.add(shape)
            if tab.evaluate("document.documentElement.scrollWidth") > tab.viewport_size["width"]:
                self.faults.append(f"Something overflows sideways on {route}")
            covered = tab.locator(_BUTTONS).evaluate_all(_COVERED)
            self.faults += [f"{label} is covered on {route}" for label in covered]
            self.faults += [f"{fault} on {route}" for fault in tab.evaluate(_HARD_TO_USE)]
        for address in map(html.unescape, _ADDRESS.findall(text)):
            parts = urlsplit(address)
            # Only a conversation or an approval can differ from the next in its buttons.
            is_distinct = not parts.query and self._route(address) in _VARIED
            key = parts.path if is_distinct else (self._route(address), *parse_qs(parts.query))
            if key not in self._known and "/static/" not in address:
                self._known.add(key)
                self._queue.append(address)

    def _route(self, url: str, method: str = "get") -> str:
        path = urlsplit(url).path
        return next((name for name, pattern in self._patterns[method].items() if pattern.match(path)), path)
