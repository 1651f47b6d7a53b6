"""What a user does in Open WebUI, and what must follow."""

from e2e.harness.messages import spoken
from e2e.harness.replies import Call, asking_for
from e2e.harness.stack import Stack
from e2e.harness.vouching import open_webui_user
from e2e.harness.waiting import eventually, unique
from e2e.open_webui.server import OpenWebUI
from e2e.open_webui.tab import Tab

OURS = {"count", "count-python", "sleep", "refund", "wake_me_later", "write", "chart"}
OURS |= {"create_schedule", "list_schedules", "cancel_schedule"}
WEATHER_TOOL = '''
class Tools:
    def weather(self, city: str) -> str:
        """Today's weather."""
        return f"Sleet in {city}."
'''


class Checks:
    def __init__(self, stack: Stack, webui: OpenWebUI, browser, admin: dict, ann: dict, bob: dict):
        self.stack, self.webui, self.admin, self.ann = stack, webui, admin, ann
        self.bob = bob
        self.tab, self.bobs_tab = Tab(browser, webui, ann), Tab(browser, webui, bob)

    def turn_asked(self, text: str):
        """The latest model call of a turn, and not of housekeeping, that ends in `text`."""
        return eventually(
            lambda: [each for each in self.stack.model.requests if each.tools and each.last.endswith(text)]
        )[-1]

    def record(self) -> dict:
        return open_webui_user(self.stack, self.ann["id"]).get(f"/conversations/{self.tab.chat_id}")

    def check_each_user_has_their_own_subject_and_roles(self):
        label = unique()
        self.tab.say(asking_for(Call("audit", label=label)), "Error")
        self.bobs_tab.new_chat()
        self.bobs_tab.say(asking_for(Call("audit", label=label)), f"audit ran {label}")

        assert [run["subject"] for run in self.stack.runs(label)] == [f"openwebui:{self.bob['id']}"]

    def check_its_built_in_tools_stay_out(self):
        text = unique()
        self.tab.say(text, f"echo: {text}")
        assert set(self.turn_asked(text).tools) == OURS

    def check_a_status_line_shows_while_a_tool_runs(self):
        release = self.stack.folder / unique()
        self.tab.send(asking_for(Call("sleep", label="x", until=str(release))))
        self.tab.page.locator(".status-description").get_by_text("sleep").first.wait_for()
        release.touch()
        self.tab.await_reply("sleep ran x")

    def check_housekeeping_leaves_an_approval_for_the_next_message(self):
        label = unique()
        self.tab.say(asking_for(Call("refund", label=label)), "Waiting for approval")

        def housekeeping() -> list:
            return [each for each in self.stack.model.requests_with(label) if "### Task:" in each.last]

        eventually(lambda: len(housekeeping()) == 3, "a title, follow-ups and tags")
        assert not any(each.tools for each in housekeeping())
        assert [len(self.record()[part]) for part in ("turns", "waits")] == [1, 1]
        self.tab.say("Yes", f"refund ran {label}")
        assert len(self.stack.runs(label)) == 1

    def check_approval_works_with_a_file_attached(self):
        label = unique()
        self.tab.attach("receipt.txt", f"Receipt {label}")
        self.tab.say(asking_for(Call("refund", label=label)), "Waiting for approval")
        self.tab.say("yes", f"refund ran {label}")
        assert f"Receipt {label}" in self.turn_asked(f"refund ran {label}").text

    def check_a_tools_file_is_downloaded_with_no_sign_in(self):
        text, thanks, page = unique(), unique(), self.tab.page
        self.tab.say(asking_for(Call("write", name="a.csv", text=text), Call("chart")), "Download")
        self.tab.say(thanks, f"echo: {thanks}")
        page.reload()

        frame = page.frame_locator("[id*=embeds] iframe")
        eventually(lambda: frame.locator("img").evaluate("image => image.naturalWidth") == 120, "the chart")
        link = frame.get_by_role("link", name="a.csv")
        with page.expect_download() as started:
            link.click()
        assert started.value.path().read_text() == text
        signature = link.get_attribute("href").rpartition("/")[2]
        assert self.turn_asked(thanks) and not self.stack.model.requests_with(signature)

    def check_regenerate_and_edit_branch(self):
        label, second, edited = unique(), unique(), unique()
        self.tab.say(asking_for(Call("count", label=label)), f"count ran {label}")
        self.tab.say(second, f"echo: {second}")
        before = self.turn_asked(second)

        self.tab.regenerate()
        eventually(lambda: self.turn_asked(second) is not before, "the second try")
        self.tab.await_reply(f"echo: {second}")
        self.tab.edit(second, edited)
        self.tab.await_reply(f"echo: {edited}")

        assert spoken(self.turn_asked(second)) == spoken(before)
        assert spoken(self.turn_asked(edited)) == [*spoken(before)[:-1], edited]
        assert "tool" in [message["role"] for message in before.messages] and len(self.stack.runs(label)) == 1

    def check_a_tool_of_the_workspace_runs_there(self):
        tool = {"id": "weather", "name": "Weather", "content": WEATHER_TOOL, "meta": {"description": ""}}
        everyone = [{"principal_type": "user", "principal_id": "*", "permission": "read"}]
        self.webui.call("tools/create", tool | {"access_grants": everyone}, self.admin["token"])
        thanks = unique()
        self.tab.new_chat("&tools=weather")

        self.tab.say(asking_for(Call("weather", city="Oslo")), "Sleet in Oslo.")
        self.tab.say(thanks, f"echo: {thanks}")

        assert spoken(self.turn_asked(thanks))[1:] == ["", "Sleet in Oslo.", "Sleet in Oslo.", thanks]

    def check_a_temporary_chat_can_approve(self):
        label = unique()
        self.tab.new_chat("&temporary-chat=true")
        self.tab.say(asking_for(Call("refund", label=label)), "Waiting for approval")
        self.tab.say("approve", f"refund ran {label}")
