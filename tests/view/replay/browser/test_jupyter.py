"""A model that is defined in a notebook, run by a real kernel and played in JupyterLab."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import evsim
from tests.view.replay.browser.conftest import without_browser

pytestmark = pytest.mark.slow
MARKUP = '"></iframe><img src=x onerror=alert(1)>&amp;'
CELLS = [
    f"""
from evsim import *

class Teller(Agent):
    pass

class Customer(Agent):
    pass

def setup(world):
    for family in [Teller] + [Customer] * 3:
        world.spawn(family, at=(1 + world.count(Agent), 1))

serve = Interaction(name="Serve", duration=2, occupancy=EXCLUSIVE)
model = Model([Row(Customer, serve, Teller, when_busy=QUEUE)], setup, Box(5, 2))
both = replay(model, 20, ["naive", "event"], title={MARKUP!r})
both.save("both.html")
both
""",
    "simulation = Simulation(model)\nsimulation.run(9)\nsimulation.replay()",
    'animate(model, 2, "queue.gif", every=1)',
]


@pytest.fixture
def lab(browser, tmp_path):
    """The address of a JupyterLab that has the notebook, and asks nothing of the internet."""
    try:
        import nbformat.v4 as notebooks
    except ImportError:
        without_browser("jupyterlab is not installed.")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    notebook = notebooks.new_notebook(cells=[*map(notebooks.new_code_cell, CELLS)], metadata=kernel)
    (tmp_path / "bank.ipynb").write_text(json.dumps(notebook))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(tmp_path / name) for name in own}
    environment["JUPYTER_TOKEN"] = token = secrets.token_hex()
    environment["PYTHONPATH"] = str(Path(evsim.__file__).parents[1])
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *(f"--port={port}", "--ServerApp.port_retries=0", "--LabApp.expose_app_in_browser=True"),
        *("--LabApp.extension_manager=readonly", "--LabApp.news_url=None"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    with (log := tmp_path / "log").open("w") as file:
        server = subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=file)
    try:
        deadline = time.monotonic() + 90
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/lab/tree/bank.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


def test_replays_and_an_animation_play_in_their_cells(browser, lab, tab, tmp_path):
    from playwright.sync_api import expect

    page = browser.new_page(viewport={"width": 1400, "height": 2600}, reduced_motion="reduce")
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error.stack or error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(lab)
    ready = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
    page.wait_for_function(ready, timeout=90_000)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    assert page.locator(".jp-OutputArea [data-mime-type$='stderr']").all_inner_texts() == []
    expect(page.locator(".jp-OutputArea img")).not_to_have_js_property("naturalWidth", 0)

    both, own = (page.frame_locator(".jp-OutputArea iframe >> nth=" + n) for n in "01")
    expect(both.locator(".side")).to_have_count(2)
    expect(both.locator("#title")).to_have_text(MARKUP)
    expect(own.locator("#until")).to_contain_text("9")
    both.locator("#play").click()
    expect(both.locator("#time")).not_to_have_text(own.locator("#time").inner_text())
    both.locator("#play").click()

    # Keys go to the replay. In the notebook, "a" and "y" would add a cell and change one.
    both.locator("#find").fill("2")
    for key in ("Enter", "End", "y", "a"):
        page.keyboard.press(key)
    expect(both.locator("#why")).to_contain_text("Serve")
    expect(page.locator(".jp-Cell")).to_have_count(len(CELLS))
    frame = page.locator(".jp-OutputArea iframe").first.element_handle().content_frame()
    assert frame.evaluate("origin") == "null"
    page.wait_for_timeout(600)  # A page with an address would have written it by now.
    page.close()
    assert [error for error in errors if "/static/" not in error] == []  # Not Jupyter's own.
    ours = (lab.partition("/lab")[0], "data:", "blob:")
    assert [url for url in requests if not url.startswith(ours)] == []

    tab.open((tmp_path / "both.html").as_uri())
    assert tab.read("state.runs.map((run) => run.overlaps.size > 0)") == [True, False]
