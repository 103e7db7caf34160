"""A pass over XML that builds nothing, so that a bad file is refused before it fills memory."""

from typing import Any
from xml.parsers import expat

from evsim.bodies.maps.formats import unread_xml
from evsim.files.limits import MB, MOST_DEPTH, too_deep, too_large
from evsim.model.errors import ModelError, shortened

MOST_TAGS = 20_000_000
_LONGEST_TAG = MB  # Expat reads an unfinished tag again with each piece that it is given.


class _Outline:
    def __init__(self, name: str) -> None:
        self.name, self.root, self.depth, self.has_entities = name, "", 0, False

    def entity(self, *_: Any) -> None:
        self.has_entities = True

    def start(self, tag: str, _: Any) -> None:
        if not self.root:
            self.root = tag.rpartition("}")[2]
            if self.root not in ("osm", "graphml"):
                raise unread_xml(self.name, self.root)
            if self.has_entities:  # They can expand to far more than the limit of size.
                raise ModelError(
                    f"{self.name} declares XML entities, which a map may not have. To write them "
                    "out, run: xmllint --noent --dropdtd FILE"
                )
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise too_deep(self.name)

    def end(self, _: str) -> None:
        self.depth -= 1


def checked_root(name: str, content: bytes) -> str:
    """The root, "osm" or "graphml", of XML that is well formed and within the limits."""
    if content[:14].lower() == b"<!doctype html":
        raise unread_xml(name, "html")
    if content.count(b"<") > MOST_TAGS:
        raise ModelError(
            f"{name} has more than {MOST_TAGS:,} XML tags, which is the limit for a map. "
            "Export a smaller area."
        )
    outline, parser = _Outline(name), expat.ParserCreate(namespace_separator="}")
    parser.StartElementHandler, parser.EndElementHandler = outline.start, outline.end
    parser.EntityDeclHandler = outline.entity
    try:
        for start in range(0, len(content), MB):
            if start - parser.CurrentByteIndex > _LONGEST_TAG:
                where = f"The tag on line {parser.CurrentLineNumber:,} of {name}"
                raise too_large(where, _LONGEST_TAG, "one tag of a map")
            parser.Parse(content[start : start + MB])
        parser.Parse(b"", True)
    except ModelError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are of encodings.
        raise ModelError(
            f"{name} is not valid XML: {shortened(str(error))}. "
            "Is it cut short, or not saved as UTF-8?"
        ) from None
    return outline.root
