import re
from pathlib import Path

import pytest

import evsim

pytest.importorskip("mkdocstrings", reason="the site needs the docs extra")
pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    folder = tmp_path_factory.mktemp("site")
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(folder), strict=True))
    pages = folder.rglob("*.html")
    return {page.relative_to(folder).as_posix(): page.read_text("utf-8") for page in pages}


def test_the_api_page_has_every_public_name(site):
    assert set(re.findall(r'id="evsim\.(\w+)"', site["api.html"])) == set(evsim.__all__)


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
