"""Headless Chromium on local pages, for tests and benchmarks."""

import shutil
from contextlib import contextmanager

HOSTILE = "</script><img src=x onerror=document.title='run'><b>{{ 7*7 }} %{x} &amp;"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


class Visit:
    """A page, with all that it asked for and all that went wrong, its own policy's refusals too."""

    def __init__(self, browser, file):
        self.page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", self.errors.append)
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.goto(file.as_uri())

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def wait_for_map(self):
        self.page.wait_for_selector("#status", state="hidden")
        return self

    def position_of(self, track_id):
        """Where a track's marker is in the window."""
        return self.page.evaluate(
            """async (id) => {
                const chart = await started;
                const [x, y] = chart.pixelOf(chart.catalogue.tracks.find((one) => one.id === id));
                const { left, top } = chart.element.getBoundingClientRect();
                return [left + x, top + y];
            }""",
            track_id,
        )
