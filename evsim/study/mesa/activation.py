"""How a Mesa model's agent sets are activated on each rung."""

import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from threading import RLock, get_ident
from types import FrameType
from typing import Any

import mesa
import numpy as np
from mesa.agent import AgentSet

from evsim.model.errors import ModelError, brief
from evsim.study.mesa.adjacency import ACTIVATIONS, Watch, may_be_followed, value_is_dropped
from evsim.study.mesa.schedules import FIXED, MIXED, NEEDS, POISSON, SHUFFLED, WRITTEN
from evsim.study.words import listed

_IN_USE = RLock()  # Mesa's classes belong to the whole process.


@contextmanager
def replaced(owner: type, name: str, value: Any) -> Iterator[None]:
    with _IN_USE:
        original = vars(owner)[name]
        try:
            setattr(owner, name, value)
            yield
        finally:
            setattr(owner, name, original)


@dataclass(frozen=True)
class _Call:
    agents: Any
    members: list[weakref.ref[Any]]  # Weak, as in Mesa, where a removed agent then has no turn.
    method: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def act(self, agent: Any) -> None:
        if isinstance(self.method, str):
            getattr(agent, self.method)(*self.args, **self.kwargs)
        else:
            self.method(agent, *self.args, **self.kwargs)


class Activation:
    """Takes over the activations that the model's own steps make, and notes what they are.

    One that is made during setup, by an agent or by a reporter is left as written.
    """

    def __init__(self, schedule: str, seed: int) -> None:
        self.schedule = schedule
        self.model: Any = None  # Set once it is built.
        self.before_call: Callable[[], None] = lambda: None
        self.after_call: Callable[[], None] = lambda: None
        self.traits: set[str] = set()
        self.places: dict[str, str] = {}  # With the first call made at each, in words.
        self.stages: list[str] = []  # The different things that one agent is activated for.
        self.removed_agents_act = False
        self.nested = False  # Whether an agent or a reporter activates several agents.
        self.selects = False  # Whether some call is to only part of a type.
        # Apart from the model's, so that an order that does not matter changes no number.
        self._random = Random(f"order {seed}")
        self._counts = np.random.default_rng(self._random.getrandbits(128))
        self._thread, self._busy = get_ident(), False
        self._waiting: list[_Call] = []
        self._watch: Watch | None = None
        self._last_method: Any = None
        self._last_act: dict[int, tuple[str, str, int]] = {}  # By unique_id.

    def replacements(self) -> Iterator[Any]:
        """Context managers, for each class of set that this version of Mesa has."""
        for cls in _classes_of_sets():
            for name in ACTIVATIONS:
                yield replaced(cls, name, self._in_place_of(name, vars(cls)[name]))

    def stop_watching(self) -> None:
        if self._watch is not None:
            self._watch.stop()
            self._watch = None

    def _in_place_of(self, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def activate(agents: Any, /, method: Any, *args: Any, **kwargs: Any) -> Any:
            stepping = self.model is not None and get_ident() == self._thread
            frame = _models_frame(sys._getframe(1)) if stepping and not self._busy else None
            if stepping and frame is None and len(agents) > 1:
                self.nested |= name != "map" or value_is_dropped(sys._getframe(1))
            # A map whose values are used is a question, such as a sum of wealth.
            if frame is None or (name == "map" and not value_is_dropped(frame)):
                return original(agents, method, *args, **kwargs)
            call = _Call(agents, [*map(weakref.ref, agents)], method, args, kwargs)
            self._take(call, name, original, frame)
            return agents

        return activate

    def _take(self, call: _Call, name: str, original: Callable[..., Any], frame: FrameType) -> None:
        if self._watch is not None:
            self.stop_watching()
            if call.method == self._last_method:
                self.traits.add(NEEDS[MIXED])
            else:
                self._run_waiting()
        self._note(call, name, frame)
        self._last_method = call.method
        if self.schedule == MIXED:
            self._waiting.append(call)
        elif self.schedule == WRITTEN or (self.schedule == SHUFFLED and name == "shuffle_do"):
            with self._acting():
                original(call.agents, self._noting_removed(call))
        else:
            self._run([call])
        # Each group of a GroupBy is a call from the same statement, so the last is not known.
        grouped = frame is not sys._getframe(2) and value_is_dropped(frame)
        if self.schedule in (WRITTEN, MIXED) and (grouped or may_be_followed(frame, call.method)):
            self._watch = Watch(frame, call.method, self._run_waiting)
        else:
            self._run_waiting()

    def _run_waiting(self) -> None:
        self.stop_watching()
        calls, self._waiting = self._waiting, []
        if calls:
            self._run(calls)

    def _run(self, calls: list[_Call]) -> None:
        turns = [(call, member) for call in calls for member in call.members]
        if self.schedule == POISSON:
            counts = self._counts.poisson(1, len(turns))
            turns = [turn for turn, count in zip(turns, counts, strict=True) for _ in range(count)]
        if self.schedule == FIXED:
            turns.sort(key=lambda turn: getattr(turn[1](), "unique_id", 0))
        else:
            self._random.shuffle(turns)
        # These two give turns after a removal that the model as written could never give.
        strict = self.schedule in (MIXED, POISSON)
        check_set = strict or _SKIPS_THOSE_WHO_LEFT
        living = self.model.agents
        registered = [strict and member() in living for _, member in turns]
        with self._acting():
            for (call, member), was_registered in zip(turns, registered, strict=True):
                agent = member()
                if agent is None or (check_set and agent not in call.agents):
                    continue
                if not was_registered or agent in living:
                    call.act(agent)

    @contextmanager
    def _acting(self) -> Iterator[None]:
        self._busy = True
        try:
            self.before_call()
            yield
            self.after_call()
        finally:
            self._busy = False

    def _noting_removed(self, call: _Call) -> Callable[[Any], None]:
        living = self.model.agents
        registered = {id(agent) for agent in call.agents if agent in living}

        def act(agent: Any) -> None:
            self.removed_agents_act |= id(agent) in registered and agent not in living
            call.act(agent)

        return act

    def _note(self, call: _Call, name: str, frame: FrameType) -> None:
        method = call.method
        label = method if isinstance(method, str) else getattr(method, "__name__", "function")
        if label == "<lambda>":
            label = f"the lambda at line {method.__code__.co_firstlineno}"
        file = Path(frame.f_code.co_filename).name
        types = {type(agent) for agent in call.agents}
        everyone = sum(len(self.model.agents_by_type.get(cls, ())) for cls in types)
        self.selects |= len(call.members) < everyone
        kinds = listed(sorted(cls.__name__ for cls in types)) or "nobody"
        self.places.setdefault(f"{file}, line {frame.f_lineno}", f"{name}({label}) on {kinds}")
        ids = [getattr(agent, "unique_id", 0) for agent in call.agents]
        if len(ids) > 1 and (name == "shuffle_do" or ids != sorted(ids)):
            self.traits.add(NEEDS[FIXED])
        if len(ids) > 1 and name != "shuffle_do":
            self.traits.add(NEEDS[SHUFFLED])
        given = ", ".join(map(brief, [*call.args, *call.kwargs.values()]))
        act = label, f"{label}({given})" if given else label, self.model.steps
        for earlier in {self._last_act[each] for each in ids if each in self._last_act}:
            # From step to step, an argument may be the time or the weather.
            if earlier[0] != label or (earlier[2] == act[2] and earlier[1] != act[1]):
                self.stages = self.stages or [earlier[1], act[1]]
        self._last_act.update(dict.fromkeys(ids, act))
        if self.stages and self.schedule == POISSON:
            raise ModelError(in_stages(self.stages))


def in_stages(stages: list[str]) -> str:
    return (
        f"an agent acts in stages ({listed(stages)}), and one that missed or repeated a stage "
        "would not follow the model's rules. No rung tests whether the stages matter"
    )


def _models_frame(frame: FrameType) -> FrameType | None:
    """The model's code that made the call, unless an agent or a reporter is running."""
    found = None
    outer: FrameType | None = frame
    while outer is not None and outer.f_globals.get("__name__") != "evsim.study.mesa.run":
        code = outer.f_code
        first = outer.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        if isinstance(first, mesa.Agent | mesa.DataCollector):
            return None
        if found is None and not isinstance(first, _group_by()):
            found = outer
        outer = outer.f_back
    return found


def _group_by() -> Any:
    return sys.modules[AgentSet.__module__].GroupBy


def _classes_of_sets() -> list[type]:
    """Later versions keep `model.agents` in a class of its own."""
    found = vars(sys.modules[AgentSet.__module__]).values()
    named = [cls for cls in found if isinstance(cls, type) and cls.__name__.endswith("AgentSet")]
    return [cls for cls in named if not getattr(cls, "__abstractmethods__", None)]


def _skips_those_who_left() -> bool:
    """Whether this Mesa gives no turn to an agent that has left the set since the call began."""
    first, second = Random(0), Random(0)  # Anything with a weak reference will do.
    agents, turns = AgentSet([first, second], random=first), []

    def take_turn(agent: Any) -> None:
        turns.append(agent)
        agents.discard(second)

    agents.do(take_turn)
    return turns == [first]


_SKIPS_THOSE_WHO_LEFT = _skips_those_who_left()
