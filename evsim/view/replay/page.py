"""The page itself: its source files and a document, as one HTML file."""

import gzip
import json
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from evsim.engine.tracing.explanation import ACTIONS, REASONS
from evsim.files import checksum
from evsim.files.privacy import values_without_folders
from evsim.files.writing import UTF_8, replacing
from evsim.view.replay.records import PageRecord

_SIGNATURE = "<!doctype html><!-- evsim replay page -->"
_RECORD = ", ".join(PageRecord._fields)
_FORMAT_JS = f"""export const readRecord = ([{_RECORD}]) => ({{ {_RECORD} }});
export const ACTIONS = {json.dumps(ACTIONS)};
export const REASONS = {json.dumps(REASONS)};
"""


def render(document: dict[str, Any]) -> str:
    """One self-contained page."""
    sources = {
        file.name: file.read_text(encoding="utf-8")
        for file in sorted((files(__package__) / "web").iterdir(), key=lambda file: file.name)
        if file.name.endswith((".html", ".css", ".js"))
    }
    sources["format.js"] = _FORMAT_JS
    style = "".join(text for name, text in sources.items() if name.endswith(".css"))
    # A module at a data: URL has no folder, so they import one another as "evsim/NAME.js".
    modules = {
        f"evsim/{name}": f"data:text/javascript;base64,{_base64(text.encode())}"
        for name, text in sources.items()
        if name.endswith(".js")
    }
    imports, start = json.dumps({"imports": modules}), 'import "evsim/main.js";'
    policy = [
        "default-src 'none'",
        f"script-src data: {_hash(imports)} {_hash(start)}",
        f"style-src {_hash(style)}",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        *(["connect-src 'self'"] if "live" in document else []),
    ]
    data = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
    return Template(sources["index.html"]).substitute(
        checksum=checksum.BLANK,
        policy="; ".join(policy),
        title=escape(document["title"]),
        style=style,
        imports=imports,
        start=start,
        data=_base64(gzip.compress(data, compresslevel=6, mtime=0)),
    )


def render_for_others(document: dict[str, Any]) -> str:
    """The same, without the names of the modeller's folders."""
    told = values_without_folders({key: document[key] for key in ("title", "summary", "notices")})
    return render(document | told)


def write_page(path: Path, document: dict[str, Any]) -> None:
    """Save it for passing on. It replaces an earlier page that nobody has edited."""
    check_replaceable(path)
    with replacing(path, follow_link=True) as temporary:
        temporary.write_text(render_for_others(document), **UTF_8)
        checksum.fill_in(temporary)


def check_replaceable(path: Path) -> None:
    checksum.check_replaceable(path, _SIGNATURE, "a replay page")


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _hash(text: str) -> str:
    return f"'sha256-{_base64(sha256(text.encode()).digest())}'"
