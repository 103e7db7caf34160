"""A cost that does not depend on the machine."""

import gc
import sys


def calls_made(function, *arguments):
    """How many calls of Python functions it takes."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    before = sys.getprofile()
    gc.disable()  # Its callbacks and finalisers are calls too.
    sys.setprofile(count)
    try:
        function(*arguments)
    finally:
        sys.setprofile(before)
        gc.enable()
    return calls
