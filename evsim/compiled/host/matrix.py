"""Changes to the matrix, as far as a compiled run can follow them."""

from typing import Any

from evsim.compiled.host.limits import same_targets, unsupported
from evsim.engine.changes import Matrix
from evsim.engine.kernel.state import Rule
from evsim.model.row import Row


class CompiledMatrix(Matrix):
    def add(self, row: Row, who: Any, as_target: bool) -> None:
        sources: Any = None if as_target else self._part(who, row.source)
        if sources is None and self._part(who, row.target):
            raise same_targets(row)
        for family in sources.kin if sources else ():
            if not family.has_turns:
                raise unsupported(
                    f"add the row {row} for {family.cls.__name__}, which was passive when the run "
                    "began",
                    "Put the row in the model's matrix, and remove it in setup",
                )
        super().add(row, who, as_target)

    def change_targets(self, rule: Rule, who: Any, present: bool) -> bool:
        raise same_targets(rule.row)
