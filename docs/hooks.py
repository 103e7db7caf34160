"""MkDocs hooks: the README as the home page, no links to the source, and search from a folder."""

import json
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
_LINK = re.compile(r"\[([^\[\]]*)\]\((?!\w+:|#)([^)\s]+)\)")
_WORKER = """if (location.protocol === "file:") {
  window.Worker = class extends Worker {
    constructor() {
      super(URL.createObjectURL(new Blob([%s], { type: "text/javascript" })));
    }
  };
}
"""


def on_files(files: Any, config: Any) -> None:
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    uri = page.file.src_uri
    folder = ROOT if uri == "index.md" else (DOCS / uri).parent

    def relink(link: re.Match[str]) -> str:
        path, mark, anchor = link[2].partition("#")
        target = (folder / path).resolve()
        if target == ROOT / "README.md":
            return f"[{link[1]}]({'../' * uri.count('/')}index.md{mark}{anchor})"
        if target.exists() and not target.is_relative_to(DOCS):
            return link[1]
        return f"[{link[1]}]({link[2].removeprefix('docs/')})"

    return _LINK.sub(relink, markdown)


def on_post_build(config: Any) -> None:
    """A page in a folder may load scripts, but may neither fetch the index nor start a worker from
    a file. So both become scripts. The theme's own offline plugin would load one from the web."""
    site = Path(config.site_dir)
    index = (site / "search/search_index.json").read_text(encoding="utf-8")
    (site / "search/search_index.js").write_text(f"var __index = {index}", encoding="utf-8")
    (worker,) = site.glob("assets/javascripts/workers/search.*.min.js")
    source = json.dumps(worker.read_text(encoding="utf-8"))
    (site / "search/worker.js").write_text(_WORKER % source, encoding="utf-8")
