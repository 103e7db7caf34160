"""Activation under the schedule "synchronous", which takes a step's events in rounds."""

from typing import Any

from evsim.engine.kernel.activation import DECISION, END, OFFER, Activation, is_live
from evsim.engine.time.clock import DEEP


class ActivationInRounds(Activation):
    rounds: Any

    def _take_end(self) -> None:
        self.rounds.run(self._take_round)

    def _take_turn(self) -> None:
        phase = self._phase()
        self.rounds.run(self._take_round)
        if phase == OFFER:
            self._put_off_turns()

    def _phase(self) -> int | None:
        """That of this step's next event, if any. All from the offers on count as one."""
        agenda = self.agenda
        if agenda.ends:
            return END
        agenda.settle()
        return min(int(agenda.ready[-1][1]), OFFER) if agenda.ready else None

    def _take_round(self) -> None:
        """Only an endless loop stops a round midway."""
        phase = self._phase()
        while self._phase() == phase:
            if phase == END:
                super()._take_end()
            else:
                super()._take_turn()
            if self._errors.paused and self._clock.depth > DEEP:
                return

    def _put_off_turns(self) -> None:
        """Whoever the landing has freed or woken would act on this step's own changes."""
        step = self._clock.round(1)
        for event in self.agenda.take_turns():
            tick, agent = event[0] + step, event[3]
            if event[1] == OFFER:
                self.post((tick, OFFER, self.order_of(agent, tick), agent))
            elif event[1] != DECISION:
                self.post(event)
            elif is_live(event):
                self.ask(agent, step)
