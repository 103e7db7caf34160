"""The compiled kernel's memory. Compiled code and Python both read these declarations.

A field whose type is a struct holds that struct's address, and 0 stands for none. Times are ticks.
"""

from __future__ import annotations

from functools import cache
from typing import (
    Annotated,
    Any,
    Generic,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from evsim.engine.kernel import totals

T = TypeVar("T")

Int8 = Annotated[int, 1]
Int16 = Annotated[int, 2]
Int32 = Annotated[int, 4]
Movable = Annotated[T, 8]  # A part that may be swapped for another: see `fixed_parts`.

# Symbols in the object files.
EXPORT_PREFIX, HOOK_PREFIX, LINE_SYMBOL, ARGUMENTS_SYMBOL = "evsim_", "hook_", "line", "arguments"
COUNTS, COUNT_BITS = 7, 9
MOST_ARGUMENTS = 16  # Of a timer that compiled code sets.

NULL: Any = 0
UNSET = -1  # A tick that has not come.
FIRST_TARGETS = INHERITED = -2
NEVER = 2**63 - 1
MISSING = 0x7FF8_DEAD_0000_0001  # None in a field of numbers: a NaN that arithmetic never makes.
ABSENT = MISSING + 1  # In a shared column: the agent has no such field of its own.

OPEN, DONE, FAILED, ABORTED, INTERRUPTED, EXPIRED, CANCELLED = range(7)
# The Python kernel's own strings, which it compares by identity.
OUTCOMES = (totals.OPEN, *totals.OUTCOMES[:-1])
SKIP, WAIT, INTERRUPT, QUEUE = range(4)
UNIFORM, NEAREST, BEST, WEIGHTED = range(4)
ANYWHERE, HERE = -1.0, -2.0  # Reaches that are not distances.
FIRST_REGION = -3.0  # Any other reach is this less its place in the kernel's regions.
MOORE, VON_NEUMANN, CONE, LINKS = range(4)  # The kinds of region.
BY_ID, BY_LINKS, BY_CELL = range(3)  # The kinds of index.
BRANCH_BYTES = 256  # In an index: 16 weights, and then 16 children.

MOST_PLACES = 62  # In a tuple of target families.

# The kinds of distribution, of place on a pathway, and of timer.
EXPONENTIAL, FLAT, TRIANGULAR, NORMAL, LOGNORMAL, GAMMA, WEIBULL, BETA, DISCRETE, EMPIRICAL = range(
    10
)
LOST, STEP, IF, ONE_OF, DO, RELEASE, LEAVE, BECOME, LEFT = range(9)
CALL, ARRIVAL, CLOCK_REVIEW, FAILURE = range(4)

# Why the compiled loop returns to Python.
REACHED, PROCESS_DUE, PAUSED, ALARM = range(4)
# What compiled code asks of Python.
RESIZE, BLAME, DEEP_EVENT, SET_TIMER, REFUSE, EXCUSE, OBSERVE = range(7)
NEW_REASON, TELL, LOOK_AT, HAND_BACK, DEEP_TIMER, BLAME_TIMER, BLAME_PLACE = range(7, 14)
MEET, NEW_CHANGE, LACKS_FIELD, PYTHON_FIELDS, DEEP_CHANGE = range(14, 19)
READ_GRAPH, READ_LINKS, TOO_FAST, BLAME_UPDATE = range(19, 23)
# What it refuses. Python words the message, by repeating the Python kernel's own check.
DURATION, PATIENCE, IDLE, BAD_X, BAD_Y, BAD_REACH, NO_SPACE, READING, NO_CURRENT, CLAIM = range(10)
BAD_KEY, BAD_WEIGHT, SECOND_DRAW, LINGER, BAD_URGENCY, BAD_CHANCE = range(10, 16)
BAD_RATE, TUPLE_WEIGHT = range(16, 18)


def unless_unset(value: int) -> int | None:
    return None if value == UNSET else value


def or_unset(value: int | None) -> int:
    return UNSET if value is None else value


class Struct:
    pass


class Vector(Struct, Generic[T]):
    """A growing array of 8-byte values. It may move, so nobody keeps an address inside it."""

    data: int
    size: int
    capacity: int

    def __getitem__(self, index: int) -> T:
        raise NotImplementedError

    def __setitem__(self, index: int, value: T) -> None:
        raise NotImplementedError


class Table(Vector[T]):
    """A Vector of whole structs. Indexing gives an address inside it."""


class Pool(Struct):
    """Rows of one size, in slabs that never move. A freed row is reused only by the same pool."""

    row_bytes: int
    free: FreeRow
    cursor: int
    limit: int
    rows: int


class FreeRow(Struct):
    next: FreeRow


class Area(Struct):
    """A sum of ticks, as high * 2**32 + low. One word would overflow in a large run."""

    high: int
    low: int


class Node(Struct):
    """A place in a ring that joins a record to an agent."""

    next: Node
    previous: Node
    record: OpenRecord
    agent: AgentState
    counterpart: Node  # The same pair's place in the other ring.
    released: bool  # Among several targets: as a record's own `released`.


class Entry(Struct):
    """A place in a tree. Its key is (a, b, c, d)."""

    a: int
    b: int
    c: int
    d: int
    subject: Any
    tree: Tree
    sibling: Entry  # The subject's entry in another tree.
    left: Entry
    right: Entry
    parent: Entry
    next: Entry
    previous: Entry
    listed: bool


class Tree(Struct):
    root: Entry
    first: Entry
    last: Entry
    kind: int  # Of a ranking.


class Links(Struct):
    """The rings that start at an agent. Most agents never have any, so they are kept apart."""

    waiters: Node
    waiter_count: int  # In a unused place, the next unused one.
    involved_in: Node  # The records that it is an unheld target of, and the holds that it keeps.
    expired: Node  # The rules, in place of records, that its patience ran out on at `expired_at`.
    expired_at: int
    free_wait: OpenRecord  # Its own wait, while that has no candidates and does not hold it.
    shares: int  # How many records it is an unheld target of.
    sharing: bool  # While that counts as use, two figures stand still:
    unused: int  # the time less its time in use,
    off_so_far: int  # and its time off.
    off: Node  # The rules, in place of records, of its reasons for being off duty.
    time_off: int
    reservation: Node  # Its place among those that a wait has reserved.
    entries: Entry  # In rankings.
    uptimes: Uptime


class Counts(Struct):
    """An agent's counts, in the order of its family's labels: `COUNTS` words follow each."""

    next: Counts


class Particulars(Struct):
    """What the cells of a tiling can mostly do without. The core's `particulars` finds them."""

    key: int
    born: int
    counts: Counts
    place: Place  # On a pathway.


class AgentState(Struct):
    """The start of an agent's row. Its family's fields follow."""

    # Speed: what a neighbour search reads comes first, to share a cache line.
    id: int
    x: float
    y: float
    next: AgentState  # In its cell. Once it is removed, the tick of its removal.
    claim: OpenRecord
    links: Int32  # Its place in the kernel's table of Links. Place 0 is empty, and shared.
    family: Int16
    alive: bool
    unannounced: bool  # Once it is removed, the collector's mark.
    heading: float
    idle: float
    busy: int
    since: int  # When it was last claimed or freed.
    # Only families that can have rows in the matrix have these.
    next_decision: int  # A tick, UNSET, or INHERITED less the tick if it came from a checkpoint.
    key: int  # These four are its Particulars.
    born: int
    counts: Counts
    place: Place
    decisions: int
    asked_at: int
    asked: Int32
    depth: Int32
    first_counts: int  # Until it needs `counts`: `COUNTS` of them, of `COUNT_BITS` each.
    role: Role  # Only in a run whose agents can change their family.


class Role(Struct):
    """A family, with those that an agent has had before it."""

    number: int
    defaults: int  # A row of the class's own values, for the columns that are ABSENT.
    changes: Vector[Change]


class Change(Struct):
    """From one role to another."""

    family: Family
    role: Role
    resets: Vector[int]  # An offset and a word for each field that takes its default.
    required: Vector[int]  # The offsets of those that must be given. UNSET is for Python's.
    has_python_fields: bool


class Graph(Struct):
    """The ids in reach of each id, as Python has read them."""

    number: int
    starts: Vector[int]  # By id, a place in `nodes`. UNSET until it is read.
    nodes: Vector[int]  # A count, and so many ids. It starts with an empty list.
    is_whole: bool  # Ids beyond `starts` have no links.


class Region(Struct):
    kind: int
    distance: float
    angle: float
    graph: Graph


class Index(Struct):
    """A weight for each member of a family and its subclasses, or for each cell."""

    kind: int
    family: Family  # None until it is kept up.
    root: int
    shift: int  # Of a key, for the root's digit.
    total: int
    graph: Graph
    pending: Vector[AgentState]  # Their links are looked up late, as setup may add them last.
    columns: int
    rows: int
    scale_x: float
    scale_y: float
    most: int  # In any one cell.
    at_least: Vector[int]  # By count, the cells that have so many.


class Rate(Struct):
    rule: Rule
    bound: float
    own: Index  # Of its sources' links or its targets' cells, if it needs one.
    cells: int  # In which a source's targets may be.
    key: int  # Of its stream.
    drawn: int
    # As in RateClock. `left` is below zero until it is drawn.
    left: float
    since: int
    total: float
    due: int


class Visit(Struct):
    """An update that is due."""

    number: int
    family: Family
    label: int
    trigger: Hook
    prerequisite: Hook
    action: Hook
    called: Hook  # The last of those.
    is_exclusive: bool


class OpenRecord(Struct):
    id: int
    next: OpenRecord  # Among those cut short, or those closed.
    rule: Rule
    source: AgentState
    target: AgentState
    decided: int
    start: int
    due: int
    place: Node  # In its rule's waiters, or the `involved_in` of its shared target or its keeper.
    nodes: Node  # Its candidates while it waits, then its newborns.
    targets: Node  # With a count or a tuple, in place of `target`. Chosen before it starts.
    reservations: Node
    candidates: Int32  # How many it has, while it waits.
    reserved: Int32  # How many reservations.
    outcome: Int8
    applied: bool
    kept: bool
    released: bool
    waiting: bool
    rejoins: bool
    passed_on: bool  # To a record that resumes it.
    # Its rank is (level, line). The level falls as the urgency rises, and is 0 where that is.
    level: int
    line: int
    resumes: int
    # The rest is as in a Request, and is set only where it is needed. A short record lacks it.
    entries: Entry  # In its rule's queue.
    earlier: OpenRecord  # That which it resumes. The row is kept, so that no review mistakes it.
    lingers_until: int
    first_decided: int
    first_start: int
    duration: int
    left: int
    triage: float
    parts: int  # Where those of a triage that is a tuple start, in its rule's.


class Current(Struct):
    """`world.current`, as the model sees it."""

    next: Current
    id: int
    interaction: int
    occupancy: int
    source: int
    decided: float
    start: float
    end: float
    outcome: int
    applied: int
    duration: float
    resumes: int


class Hook(Struct):
    """With no code, `parameters` is a Distribution, or else none for a call that does nothing."""

    code: int
    parameters: int
    label: int
    unit: Unit


class Unit(Struct):
    """One object file of the modeller's code, in one run."""

    number: int
    arguments: int  # Where it leaves those of a timer.
    calls: Vector[Call]  # By site: a timer's function, once it is compiled, or a region's place.


class Distribution(Struct):
    kind: int
    a: float
    b: float
    c: float
    d: float
    values: Vector[int]  # As a field holds them.
    sums: Vector[int]  # The bits of floats, which sort as those do.


class Stream(Struct):
    """One that lasts from one firing of a timer to the next."""

    key: int
    drawn: int
    made: Vector[int]


class Call(Struct):
    """A timer's function, for some kinds of argument."""

    hook: Hook
    number: int
    count: int
    agents: int  # A bit for each argument that is one.


class Timer(Struct):
    """`MOST_ARGUMENTS` words follow."""

    entry: Entry  # Its key is its nominal tick and its order.
    kind: int
    subject: Any  # By its kind: a Call, an Arrivals, a Watch or an Uptime.
    depth: int
    key: int  # Of its stream, if it has no lasting one.
    stream: Stream
    period: int


class DrawnField(Struct):
    offset: int
    word: int
    distribution: Distribution  # In place of the word.


class Arrivals(Struct):
    family: int
    last: int
    place: int
    has_fields: bool
    fields: Table[DrawnField]
    rates: Vector[int]  # The bits of each. With none, it has a gap or else recorded times.
    ticks: Vector[int]  # From which each rate holds, or the recorded times.
    period: int
    per_period: float  # How many arrivals are expected in one.
    fixed_gap: int
    gap: Hook


class Watch(Struct):
    """A watcher of one family."""

    family: Family

    number: int
    wants_use: bool
    keeps_clocks: bool  # It is of breakdowns by time in use, whose clocks the core keeps.
    changed: Vector[Uptime]
    review: Timer


class Uptime(Struct):
    """As a `Member` of breakdowns. Its figures are Python's unless it is `adopted`."""

    agent: AgentState
    watch: Watch
    sibling: Uptime
    up: int
    age: int
    since: int
    timer: Timer
    adopted: bool
    changed: bool


class Step(Struct):
    keeps: int  # A bit for each target that it keeps. The last bit is for all the rest too.
    releases: Vector[Family]


class Place(Struct):
    number: int
    owner: int
    kind: int
    label: int
    step: Step
    hook: Hook  # A test or an action.
    chance: float
    sums: Vector[int]
    releases: Vector[Family]
    ways: Vector[Place]
    becomes: Family


class Observed(Struct):
    name: int
    values: Vector[int]  # The bits of those that Python has yet to take.


class Tallies(Struct):
    """Of the rules that have one name. The vectors have what Python has yet to take."""

    waits: Vector[int]
    stays: Vector[int]
    left_early: Vector[int]  # Families, by number.
    # As in QueueLength.
    length: int
    since: int
    longest: int


class Rule(Struct):
    index: int
    name: int
    occupancy: int
    sources: Family
    targets: Family
    within: float
    when_busy: int
    holds: bool
    keeps: bool
    interruptible: bool
    many: bool
    uses_policy: bool
    takes_all: bool
    keeps_place: bool
    fixed_duration: int  # In ticks, or UNSET if it is not a number.
    fixed_patience: int
    trigger: Hook
    prerequisite: Hook
    duration: Hook
    patience: Hook
    begin: Hook
    effect: Hook
    abandon: Hook
    key: Hook
    triage: Hook
    urgency: Hook
    linger: Hook
    rate: Hook
    instant: bool
    duration_label: int
    fixed_level: int
    fixed_linger: int
    queues: bool
    preempts: bool
    reserves: bool
    rejoins: bool
    restarts: bool
    selective: bool
    chooses: bool
    off_duty: bool
    passed: int  # The last offer in which it could do nothing more.
    families: Vector[Family]  # Of its targets, each once.
    places: Vector[Family]  # As they were written, if in a tuple.
    lacking: Vector[Tree]  # For each of its families, the waiters that could use one more.
    triaged: Vector[OpenRecord]  # The waiters that have a triage's value,
    triaged_in: int  # from this call of `serve`.
    parts: Vector[int]  # The bits of those values, if they are tuples,
    width: int  # and how many each has.
    step: Step
    policy: int
    least: int
    most: int
    group: Rule  # The first of the rules that a policy draws among together.
    waiters: Node
    waiter_count: int
    tallies: Tallies
    records: Movable[Pool]  # One of the kernel's two.
    # As in RowTotals.
    opened: int
    started: int
    resumed: int
    overlooked: int
    ended: Vector[int]
    running_area: Area
    waiting_area: Area
    total_wait: Area
    longest_wait: int
    dropped: int
    starved: int
    served: int


class Option(Struct):
    """One of a family's rules."""

    rule: Rule
    ends_level: bool


class Item(Struct):
    """A tuple's part in a policy's draw."""

    place: int  # In the kernel's tuples.
    value: float
    copy: float  # A copy that may be reordered.
    parts: int  # Where those of a key that is a tuple start, in the kernel's.


class Family(Struct):
    """Apart from `subfamilies`, this is about the class's own instances and not its subclasses'."""

    pool: Movable[Pool]
    template: AgentState
    number: int
    rank: int  # In the schedule's order,
    is_ranked: bool  # which it gets with its first member.
    label: int
    labels: Movable[Vector[int]]  # Those that any of its agents has a count for.
    decides: bool  # Its agents' rows have the whole of AgentState.
    active: bool  # It has options now.
    options: Table[Option]
    rated: Vector[Rule]  # Those of its rules that have a rate.
    by_id: Index
    indexes: Vector[Index]  # Of its members and its subclasses'.
    subfamilies: Vector[Family]  # Itself and its subclasses.
    lineage: Vector[Family]  # Itself and its bases.
    target_of: Vector[Rule]
    queued_for: Vector[Rule]
    rankings: Vector[Tree]  # Of its members and its subclasses'.
    watches: Vector[Watch]  # The same.
    route: Place  # The start of the pathway that it follows.
    cursor: int  # In `members`, during a pass over several classes.
    references: Movable[Vector[int]]  # Where its fields that hold agents are.
    members: Vector[AgentState]  # In id order, with some removed ones still among them.
    is_shuffled: bool  # Changes of family have left others there too, and some twice,
    in_order: int  # and only so many are in order.
    count: int
    # If it is passive, the rows of its first tiling lie together, and lack their Particulars.
    tiling_start: int
    tiling_end: int
    tiling_keys: int
    tiled_at: int
    tiling_particulars: int  # A table of them, once any is needed.
    living_area: Area
    busy_of_removed: Area
    off_of_removed: Area
    # Its grid, once it has been searched. The space's cells fold onto a smaller table if they
    # are many, so that a vast empty space costs nothing.
    cell_size: float
    cells: Vector[AgentState]
    columns: int
    rows: int
    table_columns: int
    table_rows: int
    scale_x: float
    scale_y: float
    regrid_at: int
    borrows_cells: bool  # They are its `members`, which are one to a cell and in their order.


class Event(Struct):
    tick: int
    rank: int  # The phase, with a wait's level, or how often a deciding agent has been asked.
    order: int
    subject: Any


class SortedQueue(Struct):
    events: Table[Event]
    taken: int
    is_sorted: bool


class StoredRecord(Struct):
    source: int
    target: int  # An id, UNSET, or for several FIRST_TARGETS less their place in `target_ids`.
    decided: int
    start: int
    end: int
    resumes: int
    rule: Int32
    outcome: Int8
    applied: bool
    kept: bool


class Life(Struct):
    family: int
    born: int
    died: int
    parent: int


class Kernel(Struct):
    fault: int  # Where a model's method leaves the exception that ended it.
    now: int
    soonest: int
    step: int  # 0 in continuous time.
    depth: int
    process: int  # When the next of Python's world processes fires,
    process_tick: int  # and its nominal tick and its order.
    process_order: int
    posted: int  # How many world processes' events there have been.
    lag: int  # By how much the world process in hand is late.
    timers: Tree
    firing: Timer
    hook: Hook  # That which is running.
    reserving: bool  # Some row takes several targets.
    preempting: bool  # Some row pre-empts.
    watched: bool
    use_is_watched: bool
    changing: bool  # Agents can change their family.
    indexed: bool  # Some family has an index,
    crowded: bool  # and some index is by cell.
    by_id: bool  # The schedule.
    by_family: bool
    poisson: bool
    has_own_timers: bool  # Python sets one for each agent's updates.
    has_clocks: bool  # Some row has a rate in continuous time,
    stale: bool  # and the sum of the rates may have changed.
    next_try: int
    alarm: int  # The loop returns before it reaches this tick.
    paused: bool
    reading: bool
    rechecking: bool  # A prerequisite is being asked again.
    uses_policy: bool  # Some of the tuples may be of a row with a count or a policy.
    closing: bool
    tracing: bool
    shared_is_use: bool
    effects_at_start: bool
    wraps: bool
    width: float  # 0 if there is no space.
    height: float
    host: int
    spare: int  # Zeros from which small blocks are cut,
    spare_bytes: int  # and how many are left.
    stream: int  # The key of the one that is running.
    drawn: int
    made: Movable[Vector[int]]  # A stack: the label of each agent that running calls have spawned,
    made_from: int  # and how many with it. Those of the latest call start here.
    inherited_until: int  # The last tick with a decision that came from a checkpoint.
    heap: Table[Event]
    ends: SortedQueue
    decisions: SortedQueue
    new_offers: SortedQueue  # A compaction moves them to the heap.
    until_compaction: int
    families: Vector[Family]
    records: Pool
    short_records: Pool  # For the rules that have no queue and no triage.
    nodes: Pool
    currents: Pool
    counts: Pool
    tree_entries: Pool
    trees: Pool
    timer_rows: Pool
    uptimes: Pool
    branches: Pool
    links: Table[Links]
    unused_links: int
    current: OpenRecord
    cut_first: OpenRecord
    cut_last: OpenRecord
    closed: OpenRecord  # Closed during this event, and so perhaps still in somebody's hands.
    used_currents: Current
    outcome_names: Vector[int]
    found: Vector[Any]  # A stack of search results.
    tuples: Vector[Any]
    removed: Vector[AgentState]
    lifetimes: Vector[int]  # For Python: a family or a role, an id and a lifetime for each removal.
    removals: int  # Since the last collection.
    spawned: int
    next_id: int
    holds: int
    entries: Table[StoredRecord]
    lives: Table[Life]
    target_ids: Vector[int]  # Of each record with several: how many, and then their ids.
    items: Table[Item]
    plans: Vector[Any]  # For each QUEUE row of a decision: a level, a count, and so many targets.
    probe: OpenRecord  # Stands for the record of a source that is still deciding.
    key: Entry  # Where an agent's key in a ranking is worked out.
    nearby: Tree  # A ranking of those in one source's reach.
    left: Vector[AgentState]  # For a policy to pick from.
    victims: Vector[OpenRecord]
    matched: Vector[AgentState]
    tried: int  # A bit for each place of a matching.
    serves: int
    reasons: Vector[Rule]  # For being off duty.
    observed: Vector[Observed]
    observations: int  # That Python has yet to take.
    passed_targets: Vector[AgentState]  # On their way to a model's method, which copies them.
    offers: int  # How many there have been to a queue.
    regions: Vector[Region]  # The first is for the `world.near` in hand.
    rates: Vector[Rate]
    rest: int  # What the last look into an index by rank left over.
    tries: Vector[Any]  # In a step: a rule, a source and a target for each that came up,
    try_order: Tree  # and their order.
    given: Vector[int]  # For the next change of family: an offset and a word for each field.
    changed: Vector[AgentState]  # For Python to take: those that have changed their family.
    roles: Vector[int]  # The same for the trace: an id, a tick and a family for each change.
    key_parts: Vector[int]
    parts: Movable[Vector[int]]  # Where a key that is a tuple leaves its bits.
    visits: Vector[Visit]
    visited: Table[Event]  # The agents that they are for, in order.
    updated: AgentState  # Whose update is running,
    update_label: int  # and its label.


class Field(NamedTuple):
    offset: int
    size: int
    kind: Any  # int, float, bool, Any or a struct.


@cache
def fields(struct: type) -> dict[str, Field]:
    found, offset = {}, 0
    for name, kind in get_type_hints(struct, include_extras=True).items():
        size = 1 if kind is bool else 8
        if get_origin(kind) is Annotated:
            kind, size = get_args(kind)
        offset += -offset % size
        found[name] = Field(offset, size, kind)
        offset += size
    return found


@cache
def sizeof(struct: Any) -> int:
    last = [*fields(struct).values()][-1]
    return last.offset + 8 - last.offset % 8


@cache
def with_parts(struct: type) -> tuple[int, list[tuple[int, int]]]:
    """The words that it takes with its parts behind it, and where each is pointed to and lies."""
    words, links = sizeof(struct) // 8, []
    for field in fields(struct).values():
        part = Vector if get_origin(field.kind) else field.kind
        if part in (Vector, Pool, Area, SortedQueue, Index):
            size, inner = with_parts(part)
            links += [(field.offset // 8, words), *((words + a, words + b) for a, b in inner)]
            words += size
    return words, links


@cache
def fixed_parts(struct: type) -> dict[str, int]:
    """The offsets of the parts that the core finds without a pointer, so nobody may change one."""
    if struct not in (Kernel, Family, Rule, Tallies, Place, SortedQueue):
        return {}
    places, hints = dict(with_parts(struct)[1]), get_type_hints(struct, include_extras=True)
    return {
        name: 8 * places[offset // 8]
        for name, (offset, _, kind) in fields(struct).items()
        if offset // 8 in places and kind is not Index and get_origin(hints[name]) is not Annotated
    }
