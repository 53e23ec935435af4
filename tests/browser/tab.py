"""What a person does in the page, by the words that they see there."""

import json
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.shared import ROOT, absent

PHONE = {"width": 375, "height": 700}
EXAMPLES = ROOT / "examples"
_AXE = ROOT / "node_modules/axe-core/axe.min.js"
_PASTE = """(node, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text", text);
  node.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""


def _is_error(line):
    """Chromium also logs refusals of the API, and being offline, which the page itself shows."""
    expected = "the server responded with a status of 4", "ERR_INTERNET_DISCONNECTED"
    return line.type == "error" and not any(words in line.text for words in expected)


class Tab:
    def __init__(self, page, api):
        self.page, self.api, self.complaints = page, api, []
        complain = self.complaints.append
        self._listeners = {
            "console": lambda line: _is_error(line) and complain(line.text),
            "pageerror": lambda error: complain(error.stack),
            "dialog": lambda dialog: (complain(dialog.message), dialog.dismiss()),
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def close(self):
        """Leaves the browser as the next test needs it."""
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        self.page.unroute_all()
        self.page.emulate_media(media="screen")
        self.page.context.set_offline(False)
        for other in self.page.context.pages[1:]:
            other.close()

    def open(self, query=""):
        self.page.goto(f"{self.api.url}/{query}")
        self.page.locator("main h1").wait_for()

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def is_at(self, heading):
        expect(self.page.get_by_role("heading", level=1)).to_contain_text(heading)

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name).first.click()

    def unfold(self, title, within=None):
        (within or self.page).locator("summary:visible", has_text=title).last.click()

    def group(self, name):
        return self.page.get_by_role("group", name=name, exact=True)

    def control(self, label, within=None):
        return (
            (within or self.page)
            .get_by_label(label, exact=True)
            .locator("xpath=self::input | self::select | self::textarea")
            .locator("visible=true")
            .last
        )

    def fill(self, label, text, within=None):
        self.control(label, within).fill(str(text))

    def paste(self, label, text):
        self.control(label).evaluate(_PASTE, text)

    def pick(self, label, *names, within=None):
        for name in names:
            self.fill(label, name, within)
            options = self.page.get_by_role("listbox").get_by_role("option")
            options.get_by_text(name, exact=True).click()

    def select(self, label, option, within=None):
        self.control(label, within).select_option(label=option)

    def upload(self, path, place=0):
        self.page.locator("input[type=file]").nth(place).set_input_files(path)

    def fault_of(self, label):
        return self.page.locator(f".field[data-label={json.dumps(label)}] > .fault:visible")

    def run(self):
        """The job, once its report is on show."""
        self.press("Run")
        expect(self.page.locator("#report h1")).to_be_visible()
        return self.api.read(self.parameter("job"))

    def parameter(self, name):
        return parse_qs(urlsplit(self.page.url).query)[name][0]

    def fits(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def barriers(self):
        """What axe finds against WCAG and its own best practices."""
        if not _AXE.exists():
            absent("axe-core is not installed: make node_modules/installed")
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(_AXE.read_text())
        found = self.page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        return [(v["id"], node["html"][:200]) for v in found["violations"] for node in v["nodes"]]
