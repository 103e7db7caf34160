"""The bundled scenarios: `from evsim.scenarios import sheep`, then `sheep.model()`."""

from pathlib import Path as _Path

# A wheel has the scenario files in this folder. A source checkout has them at its top level.
_checkout = _Path(__file__).parents[2]
if not (_Path(__file__).parent / "sheep.py").exists():
    __path__.append(str(_checkout / "scenarios"))
