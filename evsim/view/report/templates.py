"""The templates of this folder, in which every value stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

template = Environment(
    loader=PackageLoader("evsim.view.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
).get_template
