"""Two ways to use the pages: a plain client that keeps cookies and fills in forms, and Chromium."""

import contextlib
import json
from collections.abc import Iterator
from html.parser import HTMLParser

import httpx

from scripts.servers import find


class Page(HTMLParser):
    """A page as a browser would read it: its elements, its forms and its text."""

    def __init__(self, response: httpx.Response):
        super().__init__()
        self.response = response
        self.status = response.status_code
        self.path = response.url.path
        self.html = response.text
        self.elements: list[tuple[str, dict]] = []
        self.forms: list[tuple[str, dict]] = []
        self._pieces: list[str] = []
        self.feed(self.html)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.elements.append((tag, attributes))
        if tag == "form" and attributes.get("method") == "post":
            self.forms.append((attributes.get("action") or str(self.response.url), {}))
        elif tag == "input" and attributes.get("type") == "hidden":
            self.forms[-1][1][attributes["name"]] = attributes["value"]
        if tag in ("dt", "dd", "td", "p", "pre", "span"):
            self._pieces.append(" ")

    def handle_data(self, data):
        self._pieces.append(data)

    def values(self, attribute: str) -> list[str]:
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]

    def form(self, part_of_action: str) -> tuple[str, dict]:
        """The action and hidden fields of the first such form."""
        found = [form for form in self.forms if part_of_action in form[0]]
        assert found, f"No form for {part_of_action} in: {self.text}"
        return found[0]


class Reader:
    """A browser without JavaScript. Paths are those under `/sessions`, or whole URLs."""

    def __init__(self, url: str):
        self.url = url
        self.http = httpx.Client(base_url=url, follow_redirects=True, timeout=60, trust_env=False)

    def get(self, path: str) -> Page:
        return Page(self.http.get(path if path.startswith(("http", "/sessions")) else f"/sessions{path}"))

    def submit(self, page: Page, part_of_action: str, /, **fields: object) -> Page:
        action, hidden = page.form(part_of_action)
        return Page(self.http.post(action, data=hidden | fields))

    def post(self, path: str, /, **fields: object) -> Page:
        """With a good token against cross-site posts, to an address for which the pages offer no form."""
        _, hidden = self.get("/").form("sign-out")
        return Page(self.http.post(f"/sessions{path}", data=hidden | fields))

    def sign_in(self, token: str, path: str = "/") -> Page:
        return self.submit(self.get(path), "sign-in", token=token)

    @contextlib.contextmanager
    def follow(self, events_path: str) -> Iterator[Iterator[tuple[str, dict]]]:
        """The events of a page's `data-events`."""
        with self.http.stream("GET", events_path) as response:
            lines = response.iter_lines()
            yield (
                (line.removeprefix("event: "), json.loads(next(lines).removeprefix("data: ")))
                for line in lines
                if line.startswith("event: ")
            )


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find("chromium"))
        try:
            yield browser
        finally:
            browser.close()


def signed_in_tab(browser, user, path: str = "/", **options):
    """A Playwright page in a profile of its own. `complaints` gathers its console's errors."""
    tab = browser.new_context(base_url=user.url, **options).new_page()
    tab.set_default_timeout(60_000)
    tab.complaints = []
    tab.on("console", lambda message: message.type == "error" and tab.complaints.append(message.text))
    tab.on("pageerror", lambda error: tab.complaints.append(str(error)))
    tab.goto(path)
    tab.get_by_label("Token").fill(user.token)
    # A page shows before its script has run, and a test is quick enough to act in between.
    with tab.expect_navigation(wait_until="load"):
        tab.keyboard.press("Enter")
    tab.get_by_role("button", name="Sign out").wait_for()
    return tab
