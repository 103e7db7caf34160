"""One Chromium for all these tests. A console error or an outside request fails any of them."""

import os
import threading
from functools import cache

import pytest
from click.testing import CliRunner

from benchmarks.chromium import QUIET, find_chromium
from evsim.cli import main
from evsim.loading.parameters import parse_settings
from evsim.loading.scenario import load_scenario
from evsim.study.compare.ladder import named_rungs
from evsim.view.replay.live import Live
from evsim.view.replay.server import Server


def without_browser(reason):
    if os.environ.get("EVSIM_REQUIRE_BROWSER") == "1":
        pytest.fail(f"EVSIM_REQUIRE_BROWSER is set, but {reason}", pytrace=False)
    pytest.skip(f"The replay page was not tested: {reason}")


@pytest.fixture(scope="package")
def browser():
    if (chromium := find_chromium()) is None:
        without_browser("there is no Chromium on PATH or in EVSIM_CHROMIUM.")
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        without_browser("playwright is not installed.")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


RECORD_TEXT = """
window.painted = [];
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const size = parseFloat(this.font.match(/[\\d.]+px/)) * this.getTransform().a;
    painted.push({ canvas: this.canvas, text: String(text), x, y, size });
    fillText.call(this, text, x, y);
};
"""


class Tab:
    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        page.on("console", lambda told: told.type == "error" and self.errors.append(told.text))
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("request", lambda request: self.requests.append(request))

    def open(self, url):
        self.home = url.partition("#")[0].partition("?")[0]
        self.page.goto(url)
        self.page.wait_for_selector(".side")
        return self.settle()

    def record_text(self):
        """Call it before `open`, for `painted`."""
        self.page.add_init_script(RECORD_TEXT)
        return self

    def painted(self, canvas="canvas"):
        """All the text that has been painted on these canvases."""
        return self.read(f"painted.filter((p) => p.canvas.matches('{canvas}')).map((p) => p.text)")

    def __call__(self, selector):
        return self.page.locator(selector)

    def expect(self, selector):
        from playwright.sync_api import expect

        return expect(self(selector))

    def read(self, expression, module="state"):
        """An expression's value, given `state`, `sides`, and `module` for the one named."""
        return self.page.evaluate(f"""async () => {{
            const {{ state }} = await import("evsim/state.js");
            const {{ sides }} = await import("evsim/sides.js");
            const module = await import("evsim/{module}.js");
            return {expression};
        }}""")

    def settle(self):
        for _ in range(3):
            self.page.evaluate("new Promise(requestAnimationFrame)")
        return self

    def wait(self, condition):
        for _ in range(400):
            if self.read(condition):
                return self.settle()
            self.page.wait_for_timeout(50)
        pytest.fail(f"Never true: {condition}")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.settle()

    def seek(self, time):
        self("#scrub").fill(f"{time:g}")
        self("#scrub").blur()
        return self.settle()

    def choose(self, agent):
        self.press("/")
        self.page.keyboard.type(str(agent))
        return self.press("Enter")

    def texts(self, selector):
        return [" ".join(text.split()) for text in self(selector).all_inner_texts()]


@pytest.fixture(scope="package")
def window(browser):
    """Speed: a new window costs more than most tests do. The page stores nothing in it."""
    context = browser.new_context(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
    context.new_page()  # It would close with its last tab.
    return context


@pytest.fixture
def tab(window):
    page = window.new_page()
    yield (tab := Tab(page))
    page.close()
    assert tab.errors == []
    allowed = (tab.home, "data:")
    assert [request.url for request in tab.requests if not request.url.startswith(allowed)] == []


@pytest.fixture
def serve(tab):
    """Starts a live server. It outlasts the page, whose next request would else log an error."""
    servers = []

    def serve(name, *settings, engine="event", until=200, compiled=False):
        scenario = load_scenario(name)
        values, rungs = parse_settings(scenario.parameters, settings), named_rungs(engine, None)
        (live := Live(scenario, values, rungs, None, 0, 1, 1, until, None, compiled)).start({})
        servers.append(server := Server(live, 0))
        threading.Thread(target=server.serve).start()
        return server

    yield serve
    tab.page.close()
    for server in servers:
        server.stop()


@pytest.fixture(scope="package")
def view(browser, tmp_path_factory):
    """The address of the page that `evsim view` makes with these arguments."""

    @cache
    def view(*arguments):
        file = tmp_path_factory.mktemp("page") / "page.html"
        result = CliRunner().invoke(main, ["view", *map(str, arguments), "--out", str(file)])
        assert result.exit_code == 0, result.output
        return file.as_uri()

    return view
