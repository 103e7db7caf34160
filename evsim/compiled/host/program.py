"""The compiled methods of a model's rows: getting them, and keeping them true."""

from collections.abc import Sequence
from functools import partial

from evsim.compiled import machine
from evsim.compiled.dependencies import Dependencies, FamilyLayout, Use, uses_of
from evsim.compiled.host.code import ModelCode, compile_model
from evsim.compiled.host.constants import Constants
from evsim.compiled.host.runtime import Runtime
from evsim.compiled.methods import take_of
from evsim.model.agent import Agent


class Program:
    def __init__(self, runtime: Runtime) -> None:
        self.layouts: dict[type[Agent], FamilyLayout] = {}
        self.code: ModelCode | None = None  # Some models have no methods.
        self._runtime = runtime
        self._constants = Constants()
        self._uses: list[Use] | None = None
        self._unexplored: list[Use] = []  # Their code may name families that are still to come.
        self._will_do = False  # The code that is loaded knows every family that it can meet.
        self._stale = True
        self._connected = 0  # How many rules call that code.

    def note_family(self, new: FamilyLayout) -> None:
        """Note a new family. If compiled code could meet it, that code must be compiled again."""
        self.layouts[new.family.cls] = new
        # Its defaults are now in the row that new agents are copied from.
        for name in new.columns:
            self._constants.watch(new.family.cls, name)
        if self.code and not self.code.dependencies.covers(new.family.cls):
            self._will_do, self._stale = False, True

    def note_rule(self) -> None:
        """Note a new rule. The code that is loaded may well do for it."""
        self._uses, self._stale = None, True

    def uses(self) -> list[Use]:
        if self._uses is None:
            self._uses = uses_of(self._runtime.matrix.rules)
        return self._uses

    def expect_families(self) -> None:
        """Once the rows are installed. Runs share code only if their families have one order."""
        for use in self.uses():
            self._runtime.matrix.family(use.rule.row.source)
        self._unexplored = self.uses()

    def number_families(self) -> bool:
        """Make those that the code names, before any other. False if that has been done.

        Speed: most setups bring in no other, so the code is looked through only once.
        """
        uses, self._unexplored = self._unexplored, []
        if uses:
            Dependencies(uses, self.layouts, self._runtime.matrix.family)
        return bool(uses)

    def dependencies(self, uses: Sequence[Use]) -> Dependencies:
        if uses is not self._unexplored:
            self.number_families()
        self._unexplored = []
        look = partial(Dependencies, uses, self.layouts, self._runtime.matrix.family)
        return found if (found := look()).is_settled else look()

    def load_as_at_first(self) -> None:
        """For a resumed run: the code for the model's own rows, which is likely to be cached."""
        matrix = self._runtime.matrix
        if uses := uses_of(matrix.rules[: len(matrix.model.matrix)]):
            self._load(self.dependencies(uses))

    def make_ready(self) -> None:
        """Call this before any of the model's compiled code may run."""
        self._constants.check()
        for links in self._runtime.regions.graphs:
            links.check(self._runtime.core)
        if self._stale and self.uses():
            wanted, code = self.dependencies(self.uses()), self.code if self._will_do else None
            if code is None or not wanted.calls().keys() <= code.dependencies.calls().keys():
                code = self._load(wanted)
            self._connect(wanted, code)
        self._stale = False
        if self.code:
            self.code.check_numpy()

    def _load(self, dependencies: Dependencies) -> ModelCode:
        loaded = machine.obtain(dependencies.description, partial(compile_model, dependencies))
        self.code = ModelCode(self._runtime, dependencies, loaded, self._constants)
        self._will_do, self._connected = True, 0
        return self.code

    def _connect(self, dependencies: Dependencies, code: ModelCode) -> None:
        """Point the rules at the loaded code, each with its own parameters."""
        runtime, loaded = self._runtime, code.dependencies
        calls = loaded.calls()
        for (rule, role, _, place), entry, owner in dependencies.hooks:
            if rule.index < self._connected:
                continue
            number = calls[dependencies.call(entry)]
            words = code.parameters(number, dependencies.objects[owner or 0], self._constants)
            if place is None:
                setattr(
                    runtime.rules[rule.index], role, code.hook(number, words, rule.labels[role])
                )
            elif take := take_of(rule):
                runtime.places.at(take.route.owner, place).hook = code.hook(number, words, 0)
        self._connected = len(runtime.rules)
