"""The runs that the files in `stored` come from, and what is compared of each."""

import json
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from evsim import Agent, Simulation
from evsim.bodies import Body, Field
from evsim.loading.scenario import load_scenario

STORED = Path(__file__).parent / "stored"
MODELS = Path(__file__).parent / "stored_models"


@dataclass(frozen=True)
class Case:
    name: str
    scenario: str  # A bundled name, or a file in MODELS.
    saved: float
    until: float
    parameters: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)  # Those of Simulation.
    saved_by: str = "command"  # Or "python", or "script".

    def build(self):
        """The simulation at time 0."""
        source = str(MODELS / self.scenario) if self.scenario.endswith(".py") else self.scenario
        model = load_scenario(source).build(self.parameters)
        return Simulation(model, **{"trace": True, **self.options})


def _bundled(name, saved, until, **parameters):
    return Case(name, name, saved, until, parameters)


def _own(name, saved, until, suffix="", **options):
    return Case(name + suffix, f"{name}.py", saved, until, {}, options, "python")


_WARD = {"beds": 3, "rate": 1.0}
_FLOCK = {"side": 10, "sheep": 12}
_SYNCHRONOUS = {"engine": "naive", "schedule": "synchronous"}
CASES = [
    _bundled("airport", 30.1, 38, agents=20, check_in=3.0, security=2.0),
    _bundled("ants", 60.5, 90, ants=8, crumbs=20),
    _bundled("atm", 20.5, 45, rate=1.2, patience=4.0),
    _bundled("boxes", 1.55, 4),
    _bundled("callcentre", 70.5, 140, agents=10, load=1.3),
    _bundled("clinic", 300.5, 420),
    Case("cooperation", "cooperation", 3, 8, {"size": 6}, _SYNCHRONOUS),
    _bundled("ecosystem", 6.5, 14, side=6, minnows=10, pikes=2),
    _bundled("emergency", 85.5, 130, bystanders=8, victims=3),
    _bundled("empires", 20.5, 45, peace=12.0, war=15.0, peasants=4, soldiers=5, raid_every=8.0),
    _bundled("epidemic", 8.5, 20, people=20, infected=3, side=6.0, illness=10.0),
    _bundled("factory", 120.5, 240, uptime=30.0, buffer=1, batch=4),
    _bundled("festival", 25.1, 33, agents=25, set_length=15.0, late_share=0.4, hungry_share=0.3),
    _bundled("genes", 30.5, 60),
    _bundled("hospital", 30, 60, **_WARD),
    Case("life", "life", 3.5, 8, {"size": 6}, {"schedule": "poisson"}),
    _bundled("movers", 20.5, 50, carriers=5, rate=0.4, side=10.0),
    _bundled("philosophers", 20.5, 45),
    _bundled("predators", 6.5, 14, side=8, sheep=14, wolves=4),
    _bundled("sheep", 6.5, 14, **_FLOCK, jitter=0.2, when_busy="wait"),
    _bundled("sir", 1.5, 6, people=30, infected=4, degree=4, beta=4.0),
    _bundled("theatre", 36.5, 72, theatres=2, beds=2, emergencies=5.0),
    _bundled("traffic", 15.1, 30, agents=12, green=6.0),
    _bundled("wolf", 6.5, 14, side=16, sheep=16, fear=3.0, when_busy="interrupt"),
    Case("hospital-compiled", "hospital", 30, 60, _WARD, {"compiled": True, "seed": 2}),
    Case("sheep-naive", "sheep", 6, 14, _FLOCK, {"engine": "naive"}),
    Case("atm-single", "atm", 20.25, 40, {}, {"engine": "single", "step": 0.5, "every": 2}),
    Case("sheep-parallel", "sheep", 6.5, 14, _FLOCK, {"engine": "parallel", "effects": "end"}),
    Case("boxes-single", "boxes", 1.55, 4, {}, {"engine": "single"}),
    Case("depot-command", "depot.py", 10.3, 20, {"slowness": 1.5}),
    Case("building-command", "building.py", 3.1, 6, {"force": 1.0}),
    _own("targets", 12.3, 22),
    _own("targets", 12.3, 22, "-parallel", engine="parallel", step=0.5),
    _own("targets", 12.3, 22, "-no-trace", trace=False, effects="start", seed=1),
    _own("services", 10.3, 24, warmup=5),
    _own("services", 10.3, 24, "-parallel", engine="parallel", step=0.5, warmup=15),
    _own("changes", 10.3, 22),
    _own("changes", 10.3, 22, "-single", engine="single"),
    _own("graphs", 0, 12, "-unstarted"),
    _own("depot", 10.3, 20),
    _own("graphs", 10.3, 24),
    _own("graphs", 10.3, 24, "-parallel", engine="parallel"),
    _own("contexts", 10.3, 20),
    _own("contexts", 10.3, 20, "-parallel", engine="parallel"),
    _own("hive", 10.3, 20),
    _own("building", 5.3, 9),
    _own("building", 5.3, 8, "-parallel", engine="parallel"),
    _own("hills", 4.1, 8),
    _own("streets", 9.1, 16),
    _own("town", 6.3, 14),
    Case("script", "script.py", 10.3, 20, saved_by="script"),
]


def summarise(result):
    """As JSON gives it back."""
    records = [
        [
            *(r.id, r.interaction, r.occupancy, r.source, r.targets),
            *(r.decided, r.start, r.end, r.outcome, r.applied),
        ]
        for r in result.trace
    ]
    summary = {
        "until": float(result.until),
        "partial": result.partial,
        "records": len(records),
        "trace": sha256(json.dumps(records).encode()).hexdigest(),
        "interactions": result.interactions,
        "outcomes": result.outcomes,
        "series": result.series,
    }
    return json.loads(json.dumps(summary, default=lambda number: number.item()))


def run_on(simulation, until):
    """The summary of the whole run, with what only the world knows of its end and of its past."""
    saved = simulation.world.now
    summary, world = summarise(simulation.run(until)), simulation.world
    agents = world.agents(Agent)
    summary["agents"] = len(agents)
    summary["centre"] = [sum(a.x for a in agents), sum(a.y for a in agents)]
    summary["centre"] = [total / len(agents) for total in summary["centre"]]
    window = (saved / 2, until - 1) if summary["records"] else ()
    ledger = world.ledger
    summary["ledger"] = [ledger.utilisation(Agent, *window), ledger.mean_count(Agent, *window)]
    moving = [body for body in agents if isinstance(body, Body) and not body.fixed]
    summary["bodies"] = [float(v) for b in moving for v in (b.x, b.y, b.z, b.heading, b.speed)]
    summary["fields"] = [float(each.total) for each in agents if isinstance(each, Field)]
    if not simulation._evsim.no_statistics:
        summary["statistics"] = dict(simulation.result().statistics)
    return summary
