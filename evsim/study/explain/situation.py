"""What an agent is doing at the time asked and, if it is waiting, for what and how long."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from evsim.engine.kernel.kernel import Kernel
from evsim.engine.kernel.state import AgentState, OpenRecord
from evsim.engine.layers import Observer
from evsim.engine.run import Run
from evsim.engine.time.ticks import HORIZON, show
from evsim.engine.tracing.fitting import would_fit
from evsim.engine.tracing.holding import holder
from evsim.engine.tracing.places import Place, lacking, place_of
from evsim.study.explain.prospects import Ending, first_few, waiters_ahead

_NAMED = 4  # The members of a larger family are counted.
LEAST_AHEAD = 50_000  # Events. It looks as far ahead as the run had come, if that is more.
_BACK = "\0"  # Stands for the time of a return, until that is known.


class Situation(Observer):
    """Joins a run at its start, and takes it further than the time asked to see what comes."""

    def __init__(self, run: Run, kernel: Kernel) -> None:
        kernel.observers.append(self)
        self._run, self._kernel = run, kernel
        self._events = 0

    def wants_decision(self, agent: AgentState) -> bool:
        self._events += 1
        return False

    def leaving_instant(self) -> None:
        self._events += 1

    def record_changed(self, record: OpenRecord) -> None:
        self._events += 1

    def of(self, agent: AgentState) -> str:
        """As it would follow "it is", to the end of a sentence. The run is of no further use."""
        clauses, wait = [_Clause.of(agent, "")], agent.claim or agent.free_wait
        if wait is None or wait.source is not agent or wait.start is not None:
            self._look_ahead(clauses, None)
            return f"{'; '.join(_joined(clauses))}."
        ahead = waiters_ahead(self._kernel.matrix, wait)
        names = [repr(each.source.agent) for each in ahead]
        if wait is agent.claim:
            clauses[0].after = self._in_queue(wait, ahead)
            for family in lacking(wait.rule, wait.reserved or ()):
                clauses += self._family(wait, family)
        ending = Ending(self._kernel, wait)
        unended = self._look_ahead(clauses, ending)
        before = f"\nAhead of it: {first_few(names)}." if ahead else ""
        return f"{'; '.join(_joined(clauses))}.{before}\n{ending.told or unended}"

    def _in_queue(self, wait: OpenRecord, ahead: list[OpenRecord]) -> str:
        rule, request, has = wait.rule, wait.request, wait.reserved or {}
        if request is None:
            urgent = sum(each.urgency > 0 for each in ahead)
            told = f": {Place(len(ahead), urgent, rule.row.triage is not None)}"
        else:
            told = f": {place_of(self._kernel.matrix, rule, wait.rank, wait.urgency, has)}"
        if has:
            names = [repr(each.agent) for each in has]
            whom = first_few(names) if len(has) <= _NAMED else f"{len(has):,} targets"
            told += f"; it has reserved {whom}"
        if request is not None and request.lingers_until is not None:
            told += f"; it lingers for more until {show(request.lingers_until)}"
        elif rule.least > 1 and rule.places is None:
            told += f"; it needs {rule.least:,}"
        if rule.least > 1 and rule.holds and not rule.row.reserve:
            told += "; it takes none until enough are free at once"
        return told + ("" if wait.due is None else f"; its patience runs out at {show(wait.due)}")

    def _family(self, wait: OpenRecord, family: Any) -> list["_Clause"]:
        kernel, name = self._kernel, family.__name__
        members = kernel.matrix.family(family).members
        others = [a for a in members if a is not wait.source and a.claim is not wait]
        if wait.request is None:
            fitting = [a for a in others if a in (wait.candidates or ())]
        else:
            fitting = [a for a in others if would_fit(kernel, wait, a) is not False]
        other = "other " * (len(others) < len(members))
        if not fitting:
            return [
                _Clause(f"no {other}{name} fits it" if others else f"there is no {other}{name}")
            ]
        if len(fitting) <= _NAMED:
            return [_Clause.of(each, repr(each.agent)) for each in fitting]
        groups: dict[str, list[AgentState]] = defaultdict(list)
        for each in fitting:
            groups[_kind(each.claim)].append(each)
        whole = f"{len(fitting):,} {other}members of {name}"
        whole += " that fit it" * (len(fitting) < len(others))
        clauses: list[_Clause] = []
        for kind, group in sorted(groups.items()):
            some = f"{len(group):,} {'is' if len(group) == 1 else 'are'}"
            if len(groups) == 1:
                some = f"all {whole} are"
            elif not clauses:
                some = f"of the {whole}, {some}"
            first = ", the first" * (len(group) > 1)
            if kind == "off duty":
                known = f"{some} {kind}{first} until {_BACK}"
                clauses.append(_Clause(f"{some} {kind}", known, group))
            elif ends := [a.claim.due for a in group if kind == "busy" and a.claim and a.claim.due]:
                clauses.append(_Clause(f"{some} {kind}{first} until {show(min(ends))}"))
            else:
                clauses.append(_Clause(f"{some} {kind}"))
        return clauses

    def _look_ahead(self, clauses: list["_Clause"], ending: Ending | None) -> str:
        """Only running on tells who comes back or is served. Gives words for a wait that lasts."""
        kernel, limit = self._kernel, self._events + max(self._events, LEAST_AHEAD)
        returns = _Returns(kernel, [clause for clause in clauses if clause.away])
        try:
            while (returns.awaited or (ending and not ending.told)) and self._events < limit:
                if (tick := kernel.activation.next_due()) >= HORIZON:
                    return "It is never served, as nothing is left to happen."
                self._run.advance(tick + 1)
                self._events += 1
        except Exception:  # The model fails later, which says nothing of the time asked.
            return f"It is still waiting at {show(kernel.clock.tick)}, when the model fails."
        return f"It is still waiting at {show(kernel.clock.tick - 1)}, as far as the run was taken."


class _Clause:
    """Some words, and others for when the first of those `away` is known to come back."""

    def __init__(self, words: str, known: str = "", away: Any = (), subject: str = "") -> None:
        self.words, self.known, self.away, self.subject = words, known, away, subject
        self.after = ""

    @staticmethod
    def of(agent: AgentState, subject: str) -> "_Clause":
        if agent.off is None:
            return _Clause(holder(agent), subject=subject)
        return _Clause(holder(agent), holder(agent, _BACK), [agent], subject)


class _Returns(Observer):
    """Completes each clause once one of its agents is on duty."""

    def __init__(self, kernel: Kernel, clauses: list[_Clause]) -> None:
        kernel.observers.append(self)
        self._clock = kernel.clock
        self.awaited = clauses
        self._ended: set[AgentState] = set()

    def record_changed(self, record: OpenRecord) -> None:
        if record.rule.off_duty:
            self._ended.add(record.source)

    def leaving_instant(self) -> None:
        back = {agent for agent in self._ended if agent.alive and agent.off is None}
        self._ended.clear()
        for clause in [*self.awaited]:
            # One that overruns may come back with no spell to tell of it.
            alone = clause.away[0] if len(clause.away) == 1 else None
            if alone and not alone.alive:
                self.awaited.remove(clause)
            elif (alone and alone.off is None) or (back and not back.isdisjoint(clause.away)):
                clause.words = clause.known.replace(_BACK, show(self._clock.tick))
                self.awaited.remove(clause)


def _kind(claim: OpenRecord | None) -> str:
    if claim is None or claim.rule.off_duty or claim.kept:
        return "free" if claim is None else "kept" if claim.kept else "off duty"
    return "busy" if claim.start is not None else "reserved or waiting"


def _joined(clauses: list[_Clause]) -> Iterator[str]:
    """Agents in the same state share a clause."""
    alike: dict[tuple[str, int | None], dict[str, None]] = defaultdict(dict)
    for at, clause in enumerate(clauses):
        alike[clause.words + clause.after, None if clause.subject else at][clause.subject] = None
    for (words, place), subjects in alike.items():
        verb = {1: "is", 2: "are both"}.get(len(subjects), "are all")
        yield f"{first_few([*subjects])} {verb} {words}" if place is None else words
