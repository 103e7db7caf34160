"""SIR outbreaks, computed with no code of evsim's."""

from collections import defaultdict


def final_sizes(susceptible, infected, pair_rate, gamma):
    """The exact chance of each number of susceptibles left, from the chain of jumps."""
    ends, states = defaultdict(float), {(susceptible, infected): 1.0}
    while states:
        following = defaultdict(float)
        for (s, i), chance in states.items():
            if i == 0:
                ends[s] += chance
                continue
            infects = pair_rate * s / (pair_rate * s + gamma)
            following[s, i - 1] += chance * (1 - infects)
            if s:
                following[s - 1, i + 1] += chance * infects
        states = following
    return dict(ends)


def gillespie(rng, states, linked, pair_rate, gamma, until, others=()):
    """Lists every possible event before each one. `others` are (rate, function of a person).

    Gives the number of susceptibles left.
    """
    now, people = 0.0, range(len(states))
    while True:
        ill = [i for i in people if states[i] == "I"]
        events = [(gamma, "R", i) for i in ill]
        events += [
            (pair_rate, "I", j) for i in ill for j in people if states[j] == "S" and linked(i, j)
        ]
        events += [(rate, act, i) for rate, act in others for i in people]
        if not ill or (now := now + rng.expovariate(sum(e[0] for e in events))) > until:
            return states.count("S")
        _, what, who = rng.choices(events, [event[0] for event in events])[0]
        if callable(what):
            what(who)
        else:
            states[who] = what
