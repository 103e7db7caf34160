"""What loads, but is unlikely to be what its author meant."""

from collections.abc import Iterator

from evsim.ioda.blocks import Block, Blocks
from evsim.ioda.entries import MatrixEntry, net_entries
from evsim.ioda.names import methods_needed, python_names
from evsim.ioda.text import Finding


def lint(blocks: Blocks, entries: list[MatrixEntry]) -> Iterator[Finding]:
    matrix, redundant = net_entries(entries)
    used = {entry.interaction for entry in entries}
    for name, block in blocks.items():
        if name not in used:
            yield Finding(block.place, f"No row of this matrix uses {block.name}.")
        yield from _contradictions(block)
    for entry in redundant:
        twice = "This row is already in the matrix, and counts once."
        absent = "No row above equals this one, so it removes nothing unless the file is a patch."
        yield Finding(entry.place, absent if entry.removal else twice)
    sure = [entry for entry in matrix if _has_no_tests(entry, blocks[entry.interaction])]
    for entry in matrix:
        block = blocks[entry.interaction]
        if above := next((other for other in sure if _hides(other, entry, blocks)), None):
            yield Finding(
                entry.place,
                f"{block.name} is never reached: {blocks[above.interaction].name}, on line "
                f"{above.place.line}, has a higher priority and no test that can fail.",
            )
        skipped = {f"target:{w.name}": 0 for w in (*block.tests, *block.actions) if w.on_target}
        if entry.target is None and skipped:
            message = f"This row has no target, so {block.name} skips {', '.join(skipped)}."
            yield Finding(entry.place, message)
        if entry.target is not None and entry.distance == 0:
            spot = "the very centre of a patch" if entry.target == "patches" else "the same point"
            yield Finding(entry.place, f"The distance is 0, so the source must be at {spot}.")
    yield from _shared_names(matrix, blocks)


def _contradictions(block: Block) -> Iterator[Finding]:
    for line in (*block.triggers, *block.conditions):
        asked = {(word.name, word.on_target) for word in line if not word.negated}
        for word in line:
            if word.negated and (word.name, word.on_target) in asked:
                yield Finding(word.place, f"This line asks for {word.name} and for its opposite.")


def _has_no_tests(entry: MatrixEntry, block: Block) -> bool:
    return all(
        not lines or (entry.target is None and any(all(w.on_target for w in ws) for ws in lines))
        for lines in (block.triggers, block.conditions)
    )


def _hides(above: MatrixEntry, entry: MatrixEntry, blocks: Blocks) -> bool:
    """Whether `above`, which has no tests, is possible whenever `entry` is, and comes first."""
    if (above.source, above.update) != (entry.source, entry.update):
        return False
    if above.priority <= entry.priority:
        return False
    exclusive = blocks[above.interaction].exclusive
    if above.target is None:
        return exclusive or not above.update
    return (
        above.target == entry.target
        and above.distance >= entry.distance
        and above.least <= entry.least
        and above.policy != "filter"
        and (blocks[entry.interaction].exclusive or not exclusive)
    )


def _shared_names(matrix: list[MatrixEntry], blocks: Blocks) -> Iterator[Finding]:
    for breed, methods in methods_needed(matrix, blocks).items():
        for name, uses in methods.items():
            word, *others = {word.name: word for word, _ in uses}.values()
            if others:
                both = " and ".join(each.name for each in (word, *others))
                yield Finding(others[0].place, f"For {breed}, {both} are both {name!r} in Python.")
            elif name != (plain := python_names(word.name)[-1]):
                yield Finding(
                    word.place,
                    f"For {breed}, another primitive is {plain!r} in Python, "
                    f"so {word.name} must be {name!r}.",
                )
