"""What is stored of the kernel and of a model."""

from evsim.checkpoint.table.entry import Stored

KERNEL = [
    Stored(
        "agent state",
        "engine.kernel.state:AgentState",
        "agent family alive x y own_rows=own_rules own_rows_as_target=own_rules_as_target claim "
        "since busy born died unheld_in=shared_in keeping salt=key asked_at asked depth waiters "
        "fresh=unannounced barred=expired draws",
        optional="off time_off sharing free_wait counts decisions",
        rebuilt="id moving levels next_decision",
    ),
    Stored(
        "open record",
        "engine.kernel.state:OpenRecord",
        "id rule source target decided start due outcome applied kept released newborns "
        "candidates reserved",
        optional="request",
        rebuilt="targets urgency rank resumes",
    ),
    Stored(
        "request",
        "engine.kernel.queue:Request",
        "urgency rank lingers_until rejoins resumes first_decided first_start duration left",
        blank=(0.0, 0),
    ),
    Stored("off duty", "engine.off_duty:OffDuty"),
    Stored("targets", "engine.kernel.state:Targets", "members released", rebuilt="id agent"),
    Stored(
        "timer",
        "engine.processes.timers:Timer",
        "period=_period function arguments callbacks",
        optional="stream",
        rebuilt="_kernel _evsim_depth",
    ),
    Stored("stream", "engine.randomness.streams:Stream", "key drawn made"),
    Stored("named stream", "engine.randomness.stream:NamedRandom", "world=_world label=_label"),
    Stored("rate clock", "engine.kernel.rates:RateClock", "stream left since total due", blank=()),
    Stored("fire timer", "engine.processes.timers:Timer._fire"),
    Stored("run own update", "engine.processes.updates:own_update"),
    Stored("run updates", "engine.processes.updates:updates"),
    Stored(
        "row totals",
        "engine.kernel.totals:RowTotals",
        "opened started ended running_area waiting_area total_wait longest_wait dropped starved "
        "served",
        optional="resumed overlooked",
        rebuilt="open waiting running",
        blank=(),
    ),
    Stored(
        "family totals",
        "engine.kernel.totals:FamilyTotals",
        "living_area busy_of_removed",
        optional="off_of_removed",
        blank=(),
    ),
    Stored(
        "tallies",
        "engine.kernel.tallies:Tallies",
        "waits stays lifetimes observed queues former left_early before",
        blank=(),
    ),
    Stored(
        "tally",
        "engine.kernel.tally:Tally",
        "recent count total squares sizes lows highs",
        blank=(),
    ),
    Stored("queue length", "engine.kernel.tallies:QueueLength", "length since longest", blank=()),
    Stored("statistics", "engine.output.statistics:Statistics"),
    Stored(
        "linear",
        "engine.processes.linear:Linear",
        "value rate=_rate low=_low high=_high thresholds=_thresholds",
        optional="name=_name",
        blank=(0, 0),
    ),
    Stored(
        "linear value",
        "engine.processes.linear:Line",
        "value tick rate armed timer",
        blank=(0, 0, 0, []),
    ),
    Stored("cross level", "engine.processes.linear:crossing"),
    Stored("world", "engine.world:World"),
    Stored("simulation", "simulation:Simulation"),
    Stored(
        "record",
        "engine.history.records:Record",
        "id interaction occupancy source targets decided start end outcome applied",
        optional="resumes",
        blank=(0, "", "", 0, (), 0.0, None, None, "", False),
    ),
    Stored(
        "current record",
        "engine.history.records:Current",
        "duration",
        blank=(0, "", "", 0, (), 0.0, None, None, "", False),
    ),
    Stored(
        "waits", "engine.history.queries:Waits", "started mean longest waiting expired cancelled"
    ),
    Stored(
        "result",
        "engine.output.result:Result",
        "until series trace interactions outcomes warnings partial",
        optional="conflicts lost_writes agents=_evsim_agents transitions=_evsim_transitions "
        "statistics=_evsim_statistics",
    ),
    Stored("table", "engine.history.table:Table"),
    Stored(
        "candidate", "engine.tracing.explanation:Candidate", "row priority target name fate detail"
    ),
    Stored(
        "explanation",
        "engine.tracing.explanation:Explanation",
        "agent name time action interaction targets record candidates needs",
    ),
]

MODEL = [
    Stored(
        "agent",
        "model.agent:Agent",
        optional="heading idle pathway_place=_evsim_place",
        rebuilt="_evsim",
        extensible=True,
    ),
    Stored(
        "interaction",
        "model.interaction:Interaction",
        optional="name duration occupancy interruptible keeps source_needs target_needs "
        "target_bounds=_evsim_target_bounds trigger prerequisite begin effect abandon "
        "after_interrupt",
        extensible=True,
    ),
    Stored("after interrupt", "model.interaction:AfterInterrupt"),
    Stored("occupancy", "model.interaction:Occupancy"),
    Stored(
        "row",
        "model.row:Row",
        "source interaction target priority within when_busy patience count choose triage",
        optional="rate max_rate urgency preempts reserve linger",
    ),
    Stored("when busy", "model.row:WhenBusy"),
    Stored("update", "model.row:Update", "source action every priority", "synchronous"),
    Stored(
        "model",
        "model.model:Model",
        "matrix setup space measures updates",
        "looks record=_evsim_record processes",
        extensible=True,
    ),
    Stored("no setup", "model.model:no_setup"),
    Stored("look", "model.look:Look", "colour shape size label"),
    Stored("count", "model.policy:Count"),
    Stored("draw", "model.policy:Draw"),
    Stored("keyed policy", "model.policy:_Keyed", "key"),
    Stored("best", "model.policy:Best"),
    Stored("all best", "model.policy:AllBest"),
    Stored("weighted", "model.policy:Weighted"),
    Stored("filtered", "model.policy:Filtered", "keep"),
    Stored("reach", "model.reach:Reach"),
    Stored("shape", "model.reach:Shape", "distance"),
    Stored("cone", "model.reach:Cone", "angle"),
    Stored("moore", "model.reach:Moore"),
    Stored("von neumann", "model.reach:VonNeumann"),
    Stored("links", "model.reach:Links", "graph hops node"),
    Stored("space", "model.space:Space", "width height", "y_down=_evsim_y_down"),
    Stored("torus", "space.geometry:Torus"),
    Stored("box", "space.geometry:Box"),
    Stored("error", "model.errors:EvsimError"),
    Stored("model error", "model.errors:ModelError"),
    Stored("model warning", "model.errors:ModelWarning"),
    Stored("wander", "library:Wander", optional="step turn"),
    Stored("approach", "library:Approach", optional="step gap"),
    Stored("flee", "library:Flee", optional="step"),
    Stored("eat", "library:Eat"),
    Stored("die", "library:Die"),
    Stored("reproduce", "library:Reproduce"),
    Stored("transfer", "library:_Transfer", optional="amount"),
    Stored("take", "library:Take"),
    Stored("drop", "library:Drop"),
]
