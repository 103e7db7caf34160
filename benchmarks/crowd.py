"""Live mode with 50,000 moving sheep: frames, and model time, per second."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.chromium import QUIET, find_chromium
from benchmarks.page import TIMER
from evsim.loading.parameters import parse_settings
from evsim.loading.scenario import load_scenario
from evsim.study.compare.ladder import named_rungs
from evsim.view.replay.frames import pack
from evsim.view.replay.live import Live

SETTINGS = ["side=460", "sheep=13600"]
GROWN = 70  # The time by which there are about 50,000 sheep.
SECONDS = 10
_STATE = "(await import('evsim/state.js')).state"


def server_cost() -> str:
    """In CPU time, and so the same on a busy machine."""
    scenario = load_scenario("sheep")
    values, rungs = parse_settings(scenario.parameters, SETTINGS), named_rungs("event", None)
    live = Live(scenario, values, rungs, None, 0, 1, 1, 300, None, compiled=True)
    session = live.start({})["session"]

    def pull(until: int) -> int:
        size, reached = 0, 0
        while reached < until:
            reply = live.advance({"session": session, "until": until})
            size, reached = size + len(pack(reply)), reply["chunks"][0]["to"]
        return size

    pull(GROWN)
    began = time.process_time()
    size = pull(GROWN + 10)
    spent = time.process_time() - began
    return f"{100 * spent:.0f} ms of CPU time and {size / 1e7:.1f} MB for a unit of model time"


@contextmanager
def served() -> Iterator[str]:
    command = [sys.executable, "-m", "evsim", "view", "sheep", "--compiled", "--live", "--json"]
    command += [word for setting in SETTINGS for word in ("--set", setting)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def model_time(page: Page) -> float:
    return float(page.evaluate(f"async () => {_STATE}.time"))


def play(page: Page, speed: int) -> str:
    page.select_option("#speed", str(speed))
    page.wait_for_timeout(1000)
    page.evaluate("work.length = 0")
    began, first = time.perf_counter(), model_time(page)
    page.wait_for_timeout(1000 * SECONDS)
    rate = (model_time(page) - first) / (time.perf_counter() - began)
    frames, work = np.array(page.evaluate("work")).T
    drawn = page.evaluate("import('evsim/sides.js').then((m) => m.sides[0].space.crowd.inView)")
    median, slow = np.percentile(work, [50, 99])
    per_second = 1000 / np.diff(frames).mean()
    return f"| {speed} | {drawn:,} | {rate:.2f} | {median:.1f}, {slow:.1f} | {per_second:.0f} |"


def main() -> None:
    if (chromium := find_chromium()) is None:
        sys.exit("This needs Chromium, on PATH or in EVSIM_CHROMIUM.")
    print(f"The server: {server_cost()}", flush=True)
    print("| speed asked | sheep drawn | model time a second | script, ms | frames a second |")
    with served() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.add_init_script(TIMER)
        page.goto(url)
        page.select_option("#speed", "20", timeout=120_000)
        page.click("#play")
        while model_time(page) < GROWN:
            page.wait_for_timeout(200)
        for speed in (1, 2, 20):
            print(play(page, speed), flush=True)


if __name__ == "__main__":
    main()
