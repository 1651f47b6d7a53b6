"""One user's tab of Open WebUI."""

import json

from e2e.harness.waiting import eventually
from e2e.open_webui.server import OpenWebUI


class Tab:
    def __init__(self, browser, webui: OpenWebUI, account: dict):
        self._url = webui.url
        context = browser.new_context(locale="en-US")
        context.route(
            lambda url: not url.startswith((webui.url, webui.service_url)), lambda route: route.abort()
        )
        context.add_init_script(f"localStorage.token = {json.dumps(account['token'])}")
        self.page = context.new_page()
        self.page.set_default_timeout(120_000)

    @property
    def chat_id(self) -> str:
        return eventually(lambda: self.page.evaluate("location.pathname").partition("/c/")[2], "a chat id")

    def new_chat(self, query: str = "") -> None:
        self.page.goto(f"{self._url}/?model=agent-orchestrator{query}")
        self.page.locator("#chat-input").wait_for()

    def send(self, text: str) -> None:
        self.page.locator("#chat-input").fill(text)
        self.page.locator("#send-message-button").click()

    def await_reply(self, text: str) -> None:
        """Until the last reply holds `text`, and is whole."""
        self.page.locator("#response-content-container").last.get_by_text(text).first.wait_for()
        self.page.get_by_role("button", name="Regenerate").last.wait_for()

    def say(self, text: str, expected: str) -> None:
        self.send(text)
        self.await_reply(expected)

    def regenerate(self) -> None:
        self.page.get_by_role("button", name="Regenerate").last.click()
        self.page.get_by_text("Try Again").click()

    def edit(self, old: str, new: str) -> None:
        message = self.page.locator(".user-message").filter(has_text=old)
        message.hover()
        message.get_by_role("button", name="Edit").click()
        self.page.locator("textarea[id^=message-edit]").fill(new)
        self.page.locator("#confirm-edit-message-button").click()

    def attach(self, name: str, text: str) -> None:
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        with self.page.expect_response(lambda response: "/process/status" in response.url) as processed:
            self.page.locator("input[type=file]").first.set_input_files(file)
        processed.value.finished()
