import subprocess
import sys

from evsim.model.provided import Provided


def test_every_declared_function_is_provided():
    assert Provided.__annotations__.keys() <= vars(Provided).keys()


def test_importing_evsim_or_its_commands_loads_no_drawing_library():
    slow = "{'matplotlib', 'jinja2', 'shapely'}"
    code = f"import sys, evsim.cli; print(*sys.modules.keys() & {slow})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
