import re
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.chromium import QUIET, find_chromium
from tests.view.replay.browser.conftest import without_browser

pytest.importorskip("material", reason="the site needs the docs extra")
pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    folder = tmp_path_factory.mktemp("site")
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(folder), strict=True))
    return folder


@pytest.fixture(scope="module")
def site(folder):
    pages = folder.rglob("*.html")
    return {page.relative_to(folder).as_posix(): page.read_text("utf-8") for page in pages}


@pytest.fixture(scope="module")
def browser():
    if (chromium := find_chromium()) is None:
        without_browser("there is no Chromium on PATH or in EVSIM_CHROMIUM.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """A request that leaves the folder, or an error in a script, fails the test."""
    context, outside, errors = browser.new_context(offline=True), [], []
    context.on("request", lambda asked: outside.extend(re.findall(r"^https?:.*", asked.url)))
    context.on("weberror", lambda told: errors.append(told.error))
    yield context.new_page()
    context.close()
    assert (outside, errors) == ([], [])


@pytest.mark.parametrize("start", ["index.html", "course/steps.html"])
def test_search_works_from_the_folder(folder, page, start):
    page.goto((folder / start).as_uri())
    page.get_by_role("textbox", name="Search").press_sequentially("PriorityStore")
    page.locator(".md-search-result__link[href*='#prioritystore']").click()
    page.wait_for_url((folder / "from-simpy.html").as_uri() + "*")
    assert page.locator("h2#prioritystore").is_visible()


def test_the_menu_has_each_page_once_under_a_title_of_its_own(folder, site, page):
    page.goto((folder / "index.html").as_uri())
    tabs = page.locator(".md-tabs__link").all_inner_texts()
    assert [tab.strip() for tab in tabs] == ["Home", "Learn", "Model", "Study", "Reference"]

    def entries(selector, read):
        found = page.locator(f".md-nav--primary :is({selector}):not(.md-nav--secondary *)")
        return found.evaluate_all(f"all => all.map(entry => {read})")

    links = entries("a.md-nav__link", "entry.getAttribute('href')")
    assert sorted(links) == sorted(site.keys() - {"404.html"})
    titles = entries("a.md-nav__link, label.md-nav__link[for^=__nav]", "entry.textContent.trim()")
    assert len(titles) > len(links)
    assert [title for title, count in Counter(titles).items() if count > 1] == []


def test_the_readme_is_the_home_page(site):
    assert "ledger" in site["index.html"]
    assert 'href="docs/' not in site["index.html"]
    assert not (ROOT / "docs" / "index.md").exists()


def test_a_lesson_has_its_script_and_a_closed_answer(site):
    before, _, answer = site["course/steps.html"].partition("<details>")
    assert "One client at a time." in before
    assert 'src="steps-naive.png"' in answer.partition("</details>")[0]


def test_no_page_loads_anything_from_outside(site):
    for name, page in site.items():
        assert not re.findall(r'<(?!a )\w+ [^>]*(?:src|href)="(?:https?:)?//[^"]*', page), name
        assert 'data-md-component="source"' not in page, name  # It would ask the forge for stars.
