"""How much a notebook's cell may hold. It is saved with the notebook, and sent at each opening."""

from html import escape

MOST_CELL_BYTES = 10_000_000


def too_large_for_cell(what: str, size: int, cure: str) -> str:
    limit = f"is {size / 1e6:.1f} MB, and a cell shows at most {MOST_CELL_BYTES / 1e6:g} MB"
    return f"<p>{escape(f'This {what} {limit}. {cure}')}</p>"
