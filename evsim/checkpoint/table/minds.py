"""What is stored of activity graphs, contexts and IODA files."""

from evsim.checkpoint.table.entry import Stored

GRAPHS = [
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

CONTEXTS = [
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

IODA = [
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
