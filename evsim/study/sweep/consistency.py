"""Keeping a sweep's runs to one version of their code and data."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from evsim.files.formats import to_json
from evsim.model.errors import EvsimError
from evsim.study.failure import Failure
from evsim.study.pool.cluster import Cluster
from evsim.study.pool.packing import pack
from evsim.study.pool.workers import Workers
from evsim.study.sweep.folder import OK, Key, Run, SweepFolder
from evsim.study.sweep.inputs import UNKNOWN, WRITTEN, Inputs, as_they_are, changed, shown
from evsim.study.sweep.job import Job
from evsim.study.sweep.plan import Plan
from evsim.study.sweep.watch import watched
from evsim.version import __version__

Answer = tuple[Key, Any, Inputs]

_SAMPLE = 8  # Finished runs that are repeated, at most.
_TRIES = 3  # A model that does not follow its seed may still give one result twice.


class ConsistentPool:
    """A pool whose outcomes all come from the inputs that the earlier ones had.

    Digests decide where they can. Where they cannot, finished runs are repeated and compared.
    """

    def __init__(self, pool: Workers | Cluster, plan: Plan) -> None:
        self._pool, self._plan = pool, plan
        self._known: Inputs = {}
        self._unconfirmed: dict[Key, Run] = {}  # Runs of earlier commands, until some are repeated.

    def check_folder(
        self, folder: SweepFolder, finished: Mapping[Key, Run], resuming: bool
    ) -> None:
        """Refuse a folder whose runs would not come out the same now."""
        self._place, self._known = folder.path, dict(folder.inputs)
        self._unconfirmed = dict(finished)
        files = {name: found for name, found in self._known.items() if found != WRITTEN}
        now: Inputs = {}
        if files:
            ((_, now),) = self._pool.map(partial(as_they_are, self._plan.folder), [list(files)])
            if isinstance(now, Failure):
                raise now.error
        if names := changed(files, now):
            raise EvsimError(
                f"{self._place} holds another sweep: {_have_changed(names)}. "
                "Choose another folder, or delete that one."
            )
        if folder.outdated:  # Its runs cannot be repeated, and none will be added to them.
            self._known, self._unconfirmed = {}, {}
        elif __version__ not in {run.get("version") for run in finished.values()}:
            # With nothing to add, another version's rows stand as they are.
            if resuming or (folder.doubtful and not self._plan.is_bundled):
                self._confirm([])
        elif folder.doubtful or self._not_found(files.keys() - now.keys()):
            self._confirm([])

    def map(self, function: Callable[[Job], Any], keys: Sequence[Key]) -> Iterator[Answer]:
        """Yields each key with its outcome and its inputs, as they finish."""
        while keys:
            # Doubtful answers wait for the tasks under way, one of which may be a file's writer.
            doubtful: list[Answer] = []
            done = 0
            for answer in self._answers(function, keys, doubtful):
                done += 1
                seen = answer[2]
                new = any(found != WRITTEN for n, found in seen.items() if n not in self._known)
                if changed(self._known, seen) or (new and self._unconfirmed):
                    doubtful.append(answer)
                else:
                    yield answer[0], answer[1], self._accept(seen)
            doubtful = [(key, outcome, self._accept(seen)) for key, outcome, seen in doubtful]
            if doubtful:
                self._confirm([key for key, _, _ in doubtful])
            yield from doubtful
            keys = keys[done:]

    def drifted(self, runs: Mapping[Key, Run]) -> bool:
        """Whether something that could not be watched has changed since the first of these."""
        return UNKNOWN in self._known and len(runs) > 1 and bool(self._differing(runs, [*runs][:1]))

    def _not_found(self, names: set[str]) -> set[str]:
        """Those of the inputs that building the model does not come across either."""
        if names - {UNKNOWN}:
            firsts = {key[0]: key for key in self._unconfirmed}
            for _, _, seen in self._answers(Job.check, list(firsts.values())):
                names = names - (self._accept(seen).keys() - {UNKNOWN})
        return names

    def _answers(
        self, function: Callable[[Job], Any], keys: Sequence[Key], stop: Sequence[object] = ()
    ) -> Iterator[Answer]:
        """No more tasks are started once `stop` holds anything."""
        tasks = (pack(function, self._plan.job(key)) for key in takewhile(lambda _: not stop, keys))
        for index, answer in self._pool.map(partial(watched, self._plan.folder), tasks):
            outcome, seen = (answer, {}) if isinstance(answer, Failure) else answer
            self._known |= {name: found for name, found in seen.items() if found == WRITTEN}
            yield keys[index], outcome, seen

    def _accept(self, seen: Inputs) -> Inputs:
        if names := changed(self._known, seen):
            raise EvsimError(
                f"The sweep has stopped, since {_have_changed(names)} and its runs would not "
                "all be of one model. Undo the change to go on, or start again in another folder."
            )
        return {name: self._known.setdefault(name, found) for name, found in seen.items()}

    def _confirm(self, near: Sequence[Key]) -> None:
        """Repeat the first finished run of some combinations: those of `near`, then a spread."""
        runs, self._unconfirmed = self._unconfirmed, {}
        first = {key[0]: key for key in reversed(runs)}
        spread = sorted(first)[:: len(first) // _SAMPLE + 1]
        chosen = dict.fromkeys(c for c in [*(key[0] for key in near), *spread] if c in first)
        if key := self._differing(runs, [first[c] for c in chosen][:_SAMPLE]):
            version = runs[key].get("version")
            cause = "something that the model reads has changed"
            if version != __version__:
                cause = f"it was made by another version of evsim, or {cause}"
            raise EvsimError(
                f"{self._place} holds another sweep: its run with {self._plan.title(key)} now "
                f"gives another result, so {cause}. Start again in another folder, or finish "
                "this one with the code and data that began it."
            )

    def _differing(self, runs: Mapping[Key, Run], keys: Sequence[Key]) -> Key | None:
        """A run that now gives another result than it did, and the same one every time."""
        results: dict[Key, set[str]] = {key: set() for key in keys}
        for _ in range(_TRIES):
            for key, run, seen in list(self._answers(Job.run, list(results))):
                self._accept(seen)
                ok = not isinstance(run, Failure) and run["status"] == OK
                if ok:
                    results[key].add(_figures(run))
                if not ok or len(results[key]) > 1 or _figures(runs[key]) in results[key]:
                    del results[key]
        return min(results, default=None)


def _figures(run: Run) -> str:
    """To nine digits, since the last few depend on the processor."""

    def rounded(number: str) -> str:
        return f"{float(number) + 0:.9g}"

    text = to_json(
        [
            run.get("interactions"),
            *(sorted(run.get(part, {}).items()) for part in ("measures", "statistics")),
        ]
    )
    return repr(json.loads(text, parse_float=rounded, parse_int=rounded))


def _have_changed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    verb = "has" if len(names) == 1 else "have"
    return f"{', '.join(map(shown, names[:3]))}{more} {verb} changed"
