"""The saved page in a stock Firefox, through Mozilla's Marionette."""

import json
import os
import shutil
import subprocess
import time

import pytest

from evsim import explain, replay
from evsim.scenarios import atm, sheep
from tests.view.replay import environments
from tests.view.replay.browser.conftest import without_browser

pytestmark = pytest.mark.slow
PREFERENCES = {
    "marionette.port": 0,  # A free one, which it then writes in the profile.
    "browser.dom.window.dump.enabled": True,  # A page's errors go to the log.
    "ui.prefersReducedMotion": 1,
    # None of Firefox's own requests.
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.startup.homepage_override.mstone": "ignore",
    "browser.startup.page": 0,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
COLOURS = """
    const canvas = document.querySelector(".space canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Set(new Uint32Array(data.buffer)).size;
"""


def wait(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Firefox:
    def __init__(self, driver, log):
        self.driver, self._log = driver, log

    def open(self, url):
        self.driver.navigate("about:blank")  # Or only the address would change.
        self.driver.navigate(url)
        wait(lambda: self.find(".side") and self.text("#time"))

    def find(self, selector):
        return self.driver.find_elements("css selector", selector)

    def text(self, selector):
        return " ".join(self.find(selector)[0].text.split())

    def run(self, script):
        return self.driver.execute_script(script, sandbox=None)

    def errors(self):
        """The page's, since the last call."""
        lines = self._log.read().splitlines()
        places = (
            "JavaScript error: data:",
            "JavaScript error: file:",
            "JavaScript error: about:srcdoc",
        )
        return [line[-300:] for line in lines if line.startswith(places)]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    given = os.environ.get("EVSIM_FIREFOX")
    names = [given] if given else ["firefox-esr", "firefox"]
    if (program := next(filter(None, map(shutil.which, names)), None)) is None:
        without_browser("there is no Firefox on PATH or in EVSIM_FIREFOX.")
    try:
        from marionette_driver.marionette import Marionette
    except ImportError:
        without_browser("marionette_driver is not installed.")
    profile = tmp_path_factory.mktemp("firefox")
    lines = [f"user_pref({json.dumps([*pair])[1:-1]});\n" for pair in PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = os.environ | {"HOME": str(profile), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with (profile / "log").open("w") as output, (profile / "log").open(errors="replace") as log:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            port = profile / "MarionetteActivePort"
            wait(lambda: process.poll() is not None or (port.exists() and port.read_text()))
            assert process.poll() is None, log.read()
            driver = Marionette("127.0.0.1", port=int(port.read_text()))
            driver.start_session()
            driver.set_window_rect(width=1280, height=800)
            yield Firefox(driver, log)
            driver.delete_session()
        finally:
            process.terminate()
            process.wait()


@pytest.fixture
def firefox(started):
    yield started
    assert started.errors() == []


def saved(folder, *arguments):
    replay(*arguments).save(path := folder / "a page.html")
    return path.as_uri()


def test_an_error_in_a_page_is_noticed(firefox, tmp_path):
    (page := tmp_path / "a.html").write_text('<script src="data:text/javascript,nope()"></script>')
    firefox.driver.navigate(page.as_uri())
    wait(lambda: "nope is not defined" in str(firefox.errors()))


@pytest.mark.parametrize("model", [lambda: sheep.model(side=12, sheep=20), environments.hall])
def test_a_page_opens_from_its_file_draws_and_plays(firefox, tmp_path, model):
    firefox.open(saved(tmp_path, model(), 6, "naive,event"))
    assert len(firefox.find(".side")) == 2
    wait(lambda: firefox.run(COLOURS) > 20)
    firefox.find("#play")[0].click()
    wait(lambda: float(firefox.text("#time")) > 0)


def test_the_address_brings_back_the_moment_the_agent_and_why(firefox, tmp_path):
    def shown():
        return [*map(firefox.text, ("#time", "#agent-name", "#doing", "#why"))]

    (told,) = explain(atm.model(), agent=21, at=43.5)
    firefox.open(saved(tmp_path, atm.model(), 50, "naive,event") + "#t=43.5&agent=21&side=1")
    assert float(firefox.text("#time")) == 43.5
    assert told.name in firefox.text("#agent-name")
    firefox.driver.actions.sequence("key", "keys").send_keys("y").perform()
    wait(lambda: "why=" in firefox.driver.get_url())
    before = shown()
    assert told.interaction in before[-1] and "Client 16" in before[-1]

    firefox.open(firefox.driver.get_url())
    assert shown() == before

    firefox.run("location.hash = '#t=7&agent=2'")
    wait(lambda: float(firefox.text("#time")) == 7 and "Machine 2" in firefox.text("#agent-name"))


def test_a_cell_plays_in_its_frame(firefox, tmp_path):
    (notebook := tmp_path / "a.html").write_text(replay(atm.model(), 50)._repr_html_())
    firefox.driver.navigate(notebook.as_uri())
    firefox.driver.switch_to_frame(firefox.find("iframe")[0])
    wait(lambda: firefox.find(".side") and firefox.text("#time"))
    firefox.find("#next")[0].click()
    wait(lambda: float(firefox.text("#time")) > 0)
