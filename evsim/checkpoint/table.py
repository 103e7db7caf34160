"""Every class, function and field of evsim that a checkpoint can hold.

A file has only the tags and the field names, which never change. After a rename in the source,
change the place or the attribute here. To add, drop or reinterpret a field is a new format.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Stored:
    """A class, an enum or a function. A class also has the fields of its bases' entries.

    Each field is written `name=attribute`, or once if the two are the same.
    """

    tag: str
    place: str  # Its module within evsim, and its name there.
    fields: str = ""
    optional: str = ""  # Fields that an instance may lack.
    rebuilt: str = ""  # Attributes that are not stored.
    rebuild: str = ""  # The method that makes them, once the fields are set.
    paths: str = ""  # Attributes that are stored without their folders.
    blank: tuple[Any, ...] | None = None  # For a class that only its constructor can make.
    extensible: bool = False  # Whether a modeller may give an instance other attributes.


_KERNEL = [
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

_MODEL = [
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

_SERVICE = [
    Stored("distribution", "model.distribution:Distribution"),
    Stored("scipy distribution", "model.distribution:FromScipy", "frozen"),
    Stored("exponential", "service.distributions:Exponential", "mean"),
    Stored("uniform", "service.distributions:Uniform", "low high"),
    Stored("triangular", "service.distributions:Triangular", "low mode high"),
    Stored("normal", "service.distributions:Normal", "centre sd floor"),
    Stored("lognormal", "service.distributions:Lognormal", "mean sd"),
    Stored("gamma", "service.distributions:Gamma", "shape scale"),
    Stored("weibull", "service.distributions:Weibull", "shape scale"),
    Stored("beta", "service.distributions:Beta", "alpha beta low high"),
    Stored("pert", "service.distributions:Pert", "low mode high"),
    Stored(
        "discrete",
        "service.distributions:Discrete",
        "values probabilities",
        rebuilt="_evsim_sums",
        rebuild="_evsim_add_up",
    ),
    Stored("empirical", "service.distributions:Empirical", "values"),
    Stored("timetable", "service.timetable:Timetable", "starts values period"),
    Stored("declared process", "model.process:Process", "family"),
    Stored("process state", "model.process:ProcessRun", "process label"),
    Stored("arrivals", "service.arrivals:Arrivals", "rate gap ticks fields"),
    Stored("arrivals state", "service.arrivals:ArrivalsRun", "timer due last place"),
    Stored("arrive", "service.arrivals:arrive"),
    Stored("members state", "service.members:MembersRun", "changed review_is_set"),
    Stored("review members", "service.members:review"),
    Stored("roster", "service.roster:Roster", "count interrupt fields"),
    Stored("roster state", "service.roster:RosterRun", "rostered count on off overrunning timer"),
    Stored("change shift", "service.roster:change_shift"),
    Stored("breakdowns", "service.breakdowns:Breakdowns", "up repair clock"),
    Stored("breakdowns state", "service.breakdowns:BreakdownsRun", "members"),
    Stored("breakdowns member", "service.breakdowns:Member", "agent up age since reason timer"),
    Stored("break down", "service.breakdowns:fail"),
    Stored("end repair", "service.breakdowns:end_repair"),
]

_PATHWAYS = [
    Stored("pathway", "service.pathways.pathway:Pathway", "places=_places"),
    Stored("pathway place", "service.pathways.places:Place", "part ways"),
    Stored("pathway part", "service.pathways.parts:Part", optional="name"),
    Stored(
        "pathway step",
        "service.pathways.parts:Step",
        "interaction target flags options keeps releases routes",
    ),
    Stored("pathway if", "service.pathways.parts:If", "test then otherwise"),
    Stored("pathway one of", "service.pathways.parts:OneOf", "chances branches"),
    Stored("pathway do", "service.pathways.parts:Do", "action"),
    Stored("pathway release", "service.pathways.parts:Release", "families"),
    Stored("pathway go to", "service.pathways.parts:GoTo", "to"),
    Stored("pathway leave", "service.pathways.parts:Leave", "become"),
    Stored("pathway route", "service.pathways.following:Route", "owner places"),
    Stored("pathway row", "service.pathways.following:Take", "route step inner at"),
]

_GRAPHS = [
    Stored(
        "activity graph",
        "minds.graphs.graph:ActivityGraph",
        "activities=_activities next_values=_next_values order=_order",
    ),
    Stored(
        "activity",
        "minds.graphs.activity:Activity",
        "name duration target entry standard exit rules interruptible options",
    ),
    Stored("go", "minds.graphs.activity:Go", "to when label after"),
    Stored("activity row", "minds.graphs.step:Step", "graph activity variables"),
    Stored(
        "graph agent",
        "minds.graphs.agent:GraphAgent",
        optional="activity outcome attempt=_evsim_attempt updated=_evsim_updated "
        "fired=_evsim_fired decides_first=_evsim_decides_first",
    ),
    Stored("screen", "minds.graphs.screen:Screen", "wraps"),
]

_CONTEXTS = [
    Stored(
        "context agent",
        "minds.contexts.agents:ContextAgent",
        optional="role=_evsim_role staged=_evsim_staged at=_evsim_seen_at",
    ),
    Stored(
        "resource",
        "minds.contexts.agents:Resource",
        optional="owner label=_evsim_label missed=_evsim_missed act=_evsim_act",
    ),
    Stored("slot", "minds.contexts.agents:Slot"),
    Stored(
        "actor",
        "minds.contexts.agents:Actor",
        optional="skills contexts=_evsim_contexts parts=_evsim_parts "
        "reread=_evsim_reread dropped=_evsim_dropped",
    ),
    Stored(
        "context",
        "minds.contexts.agents:Context",
        optional="force radius follows pulls members=_evsim_members "
        "group=_evsim_group refused=_evsim_refused",
    ),
    Stored(
        "group", "minds.contexts.agents:Group", optional="circle=_evsim_context tasks=_evsim_tasks"
    ),
    Stored(
        "character",
        "minds.contexts.character:Character",
        "tendency=_tendency rate=_rate",
        optional="name=_name",
    ),
    Stored(
        "character value",
        "minds.contexts.character:CharacterValue",
        "value tick tendency goal speed",
    ),
    Stored(
        "behaviour",
        "minds.contexts.rules:Behaviour",
        "name=_name variation=_variation when=_when needs=_needs skill=_skill "
        "modalities=_modalities takes=_takes",
        optional="queue=_queue",
    ),
    Stored("queue for", "minds.contexts.queues:QueueFor", "family options"),
    Stored("ask of owner", "minds.contexts.queues:of_owner"),
    Stored("perform row in queue", "minds.contexts.rows:PerformInQueue"),
    Stored("choose row", "minds.contexts.rows:Choose", "families=_families skills=_skills"),
    Stored("perform row", "minds.contexts.rows:Perform", "key=_key wraps=_variation needs=_needs"),
    Stored("planned targets", "minds.contexts.rows:planned"),
    Stored(
        "act",
        "minds.contexts.combining:Act",
        "name key script=variation target force sources given held record",
    ),
    Stored("reread forces", "minds.contexts.forces:forces"),
]

_IODA = [
    Stored("ioda matrix", "ioda.loading:IodaMatrix", "binder=_binder rows updates"),
    Stored("ioda interaction", "ioda.loading:IodaInteraction", "entry"),
    Stored(
        "ioda binder",
        "ioda.loading:Binder",
        "blocks breeds durations when_busy patience interruptible metric update_every",
    ),
    Stored("ioda patch", "ioda.loading:Patch", "changes"),
    Stored("ioda breeds", "ioda.families:Breeds", "named=_named all=_all"),
    Stored("ioda block", "ioda.blocks:Block", "name exclusive place triggers conditions actions"),
    Stored("ioda word", "ioda.blocks:Word", "name on_target negated place"),
    Stored(
        "ioda entry",
        "ioda.entries:MatrixEntry",
        "place removal source interaction priority update target distance policy key least most",
    ),
    Stored("ioda place", "ioda.text:Place", "file line", paths="file"),
    Stored("ioda primitive", "ioda.primitives:Primitive", "family attribute"),
    Stored("ioda key", "ioda.primitives:Key", "primitive"),
    Stored("ioda tests", "ioda.primitives:Tests", "lines"),
    Stored("ioda actions", "ioda.primitives:Actions", "steps"),
    Stored("ioda perceived", "ioda.primitives:Perceived", "perceive reach"),
]

_BODIES = [
    Stored(
        "environment",
        "bodies.environment:Environment",
        "ground roads laws refresh ceiling",
        rebuilt="_evsim_walls",
    ),
    Stored(
        "body",
        "bodies.body:Body",
        optional="radius length width height max_speed max_acceleration max_turn "
        "max_turn_acceleration drag tags fixed solid flies frustum eye_height filters "
        "occlusion z=_evsim_z heading=_evsim_heading physics=_evsim_physics row=_evsim_row "
        "influence=_evsim_influence",
    ),
    Stored("frame", "bodies.frames:Frame", "dimensions handed up roads"),
    Stored("move", "bodies.influences:Move", optional="velocity turn"),
    Stored("push", "bodies.influences:Push", optional="force follows"),
    Stored("change", "bodies.listeners:Change", "time kind agent position velocity"),
    Stored("stop listener", "bodies.listeners:Stop", "listeners=_listeners"),
    Stored("projection", "bodies.maps.reading:Projection", "origin crs plane shift unit"),
    Stored(
        "ground",
        "bodies.land.ground:Ground",
        "plan=_evsim_plan heightmap=_evsim_heightmap projection=_evsim_projection",
        rebuilt="width height origin areas doors _evsim_geometry",
        rebuild="_evsim_build",
        extensible=True,
    ),
    Stored(
        "heightmap",
        "bodies.land.heightmap:Heightmap",
        "cell padded_heights=_evsim_grid blocked=_evsim_closed",
        rebuilt="width height _evsim_steepest",
        rebuild="_evsim_measure",
        extensible=True,
    ),
    Stored("floor plan", "bodies.land.plans:Plan", "floors stairs areas edges_are_walls"),
    Stored(
        "floor",
        "bodies.land.plans:Floor",
        "z outline=cover without_stairs=slab blocked walkable walls doors",
    ),
    Stored(
        "stairs",
        "bodies.land.stairs:Stairs",
        "foot direction=up run width lower upper",
        rebuilt="label",
    ),
    Stored("goal", "bodies.land.goals:Goal", "points areas"),
    Stored("path", "bodies.land.navigation:Path", "points length"),
    Stored(
        "physics",
        "bodies.motion.members:BodyMotion",
        "world space table tick influences parts listeners shut_doors=shut "
        "due_rows=_due_rows all_due=_all_due refresh_set=_refresh_set at_rest=_at_rest "
        "top_speed indexed_at=_indexed_at indexed=_indexes",
        rebuilt="spatial on_floor uneven slope slabs period on_reaction walls _standing "
        "ground _only_built_in_laws",
    ),
    Stored("refresh bodies", "bodies.motion.physics:Physics.refresh"),
    Stored("physics part", "bodies.motion.physics:Part", "physics"),
    Stored(
        "indexed discs",
        "bodies.motion.indexes:Index",
        "keys=_keys centres=_centres radii=_radii current=_current added=_added "
        "added_keys=_added_keys added_discs=_added_discs",
        rebuilt="_tiers _stale",
        rebuild="_build_trees",
    ),
    Stored(
        "body columns",
        "bodies.motion.table:Columns",
        "body id live fixed solid flies carried=on_road radius half_sides=half height "
        "enclosing_radius max_speed max_acceleration max_turn max_turn_acceleration since "
        "position velocity heading turn reacted wanted_velocity wanted_turn faces limited "
        "blocked obstacle",
        optional="acceleration deceleration headway gap lane along lane_speed half_length shift "
        "lane_speed_gain speed_gain shift_gain turn_track next_lane previous_lane holds_junction "
        "driven wanted_speed stop_at wanted_offset wanted_lane deadline trip goal target seeking "
        "follows_target reached trip_speed within beyond clearance distance_left aim aimed_from "
        "room_at_aim progress_point progress_time",
    ),
    Stored(
        "body table",
        "bodies.motion.table:Table",
        "size free_rows=_free defaults=_defaults",
        rebuilt="_capacity",
    ),
    Stored(
        "open influences",
        "bodies.motion.active:ActiveInfluences",
        "physics=_physics open",
        rebuilt="on _following",
        rebuild="_group",
    ),
    Stored(
        "influence state",
        "bodies.motion.active:ActiveInfluence",
        "id influence body velocity force turn faces arrived follower start=_start "
        "start_pose=_from feedback=_final",
        optional="record",
    ),
    Stored(
        "feedback",
        "bodies.motion.active:Feedback",
        "influence start end moved turned limited blocked obstacle arrived",
    ),
    Stored(
        "reaction",
        "bodies.motion.reaction:Reaction",
        "time span position heading previous velocity turn physics=_physics rows=_rows",
        rebuilt="_everybody _missing _elapsed _limited _blocked",
    ),
    Stored("limits", "bodies.motion.laws:Limits"),
    Stored("keep on floor", "bodies.motion.laws:KeepOnFloor"),
    Stored("collisions", "bodies.motion.collisions:Collisions"),
    Stored("no room", "bodies.motion.placing:NoRoom"),
    Stored(
        "environment agent",
        "bodies.processes.process:Process",
        optional="physics=_evsim_physics started=_evsim_started",
    ),
    Stored(
        "door",
        "bodies.processes.doors:Door",
        optional="name state cycle cycle_timer=_evsim_cycle_timer "
        "closing_timer=_evsim_closing_timer",
    ),
    Stored("cycle door", "bodies.processes.doors:Door._evsim_cycle_to"),
    Stored("try to shut door", "bodies.processes.doors:Door._evsim_try_to_shut"),
    Stored(
        "field",
        "bodies.processes.fields:Field",
        optional="cell evaporation diffusion z through_walls amounts=_evsim_amounts "
        "period_number=_evsim_period sources=_evsim_sources shut_doors=_evsim_shut",
        rebuilt="_evsim_lattice _evsim_grid",
    ),
    Stored(
        "field amounts",
        "bodies.processes.diffusion:Diffusion",
        "evaporation period start spreading deposited since rates",
        rebuilt="_terms _fastest_rate _mixing _orders",
    ),
    Stored("field source", "bodies.processes.fields:_Source", "body rate cells weights"),
    Stored("fields", "bodies.processes.fields:_Fields", "fields sources_moved_at=_followed"),
    Stored("emit", "bodies.processes.fields:Emit", optional="rate"),
    Stored(
        "roads",
        "bodies.roads.network:Roads",
        "segments nodes=_evsim_nodes side=_evsim_side laws projection=_evsim_projection",
        rebuilt="width height _evsim_network",
        rebuild="_evsim_build",
        extensible=True,
    ),
    Stored(
        "road segment", "bodies.roads.graph:Segment", "name lanes centre_line=_line nodes=_nodes"
    ),
    Stored("centre line", "bodies.roads.line:Line", "along points headings speed_limits=limits"),
    Stored(
        "traffic",
        "bodies.roads.traffic:Traffic",
        "lanes drives=journeys paused stopped_in_junction junctions lights green",
        rebuilt="roads tracks layout table",
    ),
    Stored(
        "lanes",
        "bodies.roads.lanes:Lanes",
        "physics tick vehicles=on",
        rebuilt="table tracks span links ring",
    ),
    Stored(
        "drive state",
        "bodies.roads.journeys:Journey",
        "drive target streets end goals began resumed abandoned stuck_since",
    ),
    Stored(
        "vehicle",
        "bodies.roads.vehicle:Vehicle",
        optional="acceleration deceleration headway gap",
        rebuilt="_evsim_start",
    ),
    Stored("drive", "bodies.roads.vehicle:Drive", optional="destination route speed lane offset"),
    Stored("intelligent driver", "bodies.roads.laws:IntelligentDriver", "exponent"),
    Stored(
        "following",
        "bodies.roads.laws:Following",
        "time span speed wanted previous gap leader table=_table rows=_rows",
    ),
    Stored("junction", "bodies.roads.junction:Junction", optional="number=_evsim_index"),
    Stored("cross junction", "bodies.roads.traffic:Cross"),
    Stored("next junction", "bodies.roads.junction:next_junction"),
    Stored(
        "light",
        "bodies.roads.light:Light",
        optional="state phases offset link=_evsim_link timer=_evsim_timer",
    ),
    Stored("next light phase", "bodies.roads.light:Light._evsim_next_phase"),
    Stored("sphere", "bodies.sight.frustums:Sphere", "radius"),
    Stored(
        "pyramid",
        "bodies.sight.frustums:Pyramid",
        "far angle vertical_angle near",
        rebuilt="_evsim_slopes _evsim_left _evsim_circle",
    ),
    Stored(
        "pedestrian view",
        "bodies.sight.frustums:PedestrianView",
        "radius far angle vertical_angle",
        rebuilt="_evsim_parts _evsim_circle",
    ),
    Stored(
        "percept",
        "bodies.sight.perception:Percept",
        "body classification distance position velocity visible",
    ),
    Stored("perceived", "bodies.body:perceived"),
    Stored("pedestrian", "bodies.walking.crowds:Pedestrian"),
    Stored("give way", "bodies.walking.crowds:GiveWay", "time_gap strength fade"),
    Stored("seek", "bodies.walking.seeking:Seek", optional="goal speed within"),
    Stored(
        "trips", "bodies.walking.trips:Trips", "obstacles=_layout", rebuilt="table _ways _areas"
    ),
]

# What a file calls to put the modeller's code and values together.
_LOADING = [
    Stored("same", "pickling.unpickler:same"),
    Stored("keep", "pickling.unpickler:keep"),
    Stored("code", "inspection.source:load_code"),
    Stored("new function", "pickling.unpickler:new_function"),
    Stored("fill function", "pickling.unpickler:fill_function"),
    Stored("new class", "pickling.unpickler:new_class"),
    Stored("set methods", "pickling.unpickler:set_methods"),
    Stored("set dataclass", "pickling.unpickler:set_dataclass"),
    Stored("fill class", "pickling.unpickler:fill_class"),
    Stored("typed dictionary", "pickling.unpickler:typed_dictionary"),
    Stored("new module", "pickling.modules:new_module"),
    Stored("fill module", "pickling.modules:fill_module"),
    Stored("assign", "pickling.modules:assign"),
    Stored("left out", "pickling.modules:LeftOut"),
    Stored("fill array", "pickling.values:fill_array"),
    Stored("array view", "pickling.values:view"),
    Stored("array as", "pickling.values:array_as"),
    Stored("masked array", "pickling.values:masked_array"),
    Stored("scalar", "pickling.values:scalar"),
    Stored("random state", "pickling.values:random_state"),
    Stored("seed sequence", "pickling.values:seed_sequence"),
    Stored("shared generator", "pickling.values:shared_generator"),
    Stored("dictionary view", "pickling.values:dictionary_view"),
    Stored("set attributes", "pickling.values:set_attributes"),
    Stored("set state", "pickling.values:set_state"),
    Stored("new exception", "pickling.values:new_exception"),
    Stored("fill dispatcher", "pickling.values:fill_dispatcher"),
    Stored("arrange set", "pickling.sets:arrange"),
    Stored("numba function", "pickling.values:numba_function"),
    Stored("new cache", "pickling.values:new_cache"),
    Stored("fill cache", "pickling.values:fill_cache"),
    Stored("new object", "checkpoint.schema:new_object"),
    Stored("fill object", "checkpoint.schema:fill_object"),
    Stored("new tuple", "checkpoint.schema:new_tuple"),
    Stored("attribute name", "checkpoint.schema:attribute_name"),
    Stored("inherited", "checkpoint.schema:inherited"),
]

TABLE = [
    *_KERNEL,
    *_MODEL,
    *_SERVICE,
    *_PATHWAYS,
    *_GRAPHS,
    *_CONTEXTS,
    *_IODA,
    *_BODIES,
    *_LOADING,
]
