"""The ways in which a Mesa model can be activated."""

WRITTEN, FIXED, SHUFFLED, MIXED, POISSON = "as written", "fixed", "shuffled", "mixed", "poisson"
BASELINES = {FIXED: WRITTEN, SHUFFLED: WRITTEN, MIXED: SHUFFLED, POISSON: SHUFFLED}
ASSUMPTIONS = {
    FIXED: "each agent set is activated in the order in which its agents were made",
    SHUFFLED: "each agent set is shuffled at every activation",
    MIXED: "agent sets that are activated one after another are mixed in one shuffle",
    POISSON: "each agent is activated a Poisson number of times in a step, and not exactly once",
}
# Why a rung cannot differ, if no run shows otherwise.
NEEDS = {
    FIXED: "the model's own calls already activate agents in the order in which they were made",
    SHUFFLED: "the model's own calls already shuffle each set of several agents",
    MIXED: "no call is directly followed by another of the same method",
}
