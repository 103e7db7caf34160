"""Rows that are built by the code in a checkpoint of format 1 or 2.

That code was written when `when_busy` could be left out, which meant SKIP. Nobody can edit it, and
it builds rows again whenever the run is forked, or a stored function calls `add_row`.
"""

import sys
from traceback import walk_stack

from evsim.inspection.files import COPY
from evsim.pickling.modules import LASTING
from evsim.pickling.unpickler import Loaded

LAST_FORMAT = 2
_MARK = "when_busy defaults to SKIP"


def mark_as_old(loaded: Loaded) -> None:
    for function in loaded.functions:
        if COPY in function.__globals__:
            function.__globals__[LASTING] = _MARK


def called_by_old_code() -> bool:
    frames = walk_stack(sys._getframe())
    return any(frame.f_globals.get(LASTING) == _MARK for frame, _ in frames)
