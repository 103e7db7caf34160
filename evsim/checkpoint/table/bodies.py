"""What is stored of bodies and their motion."""

from evsim.checkpoint.table.entry import Stored

BODIES = [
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
    Stored(
        "physics",
        "bodies.motion.members:BodyMotion",
        "world space table tick influences parts listeners shut_doors=shut "
        "due_rows=_due_rows all_due=_all_due refresh_set=_refresh_set at_rest=_at_rest "
        "top_speed indexed_at=_indexed_at indexed=_indexes",
        optional="has_walkers",
        rebuilt="spatial on_floor uneven slope slabs period on_reaction walls _standing "
        "ground _only_built_in_laws _steps",
    ),
    Stored("refresh bodies", "bodies.motion.physics:Physics.refresh"),
    Stored("physics part", "bodies.motion.physics:Part", "physics"),
    Stored(
        "indexed discs",
        "bodies.motion.indexes:Index",
        "keys=_keys centres=_centres radii=_radii current=_current added=_added "
        "added_keys=_added_keys added_discs=_added_discs",
        rebuilt="_tiers _stale",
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
        "room_at_aim progress_point progress_time pedestrian",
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
        rebuilt="_everybody _missing _elapsed _limited _restraints _blocked _nearby",
    ),
    Stored("limits", "bodies.motion.laws:Limits"),
    Stored("keep on floor", "bodies.motion.laws:KeepOnFloor"),
    Stored("collisions", "bodies.motion.collisions:Collisions"),
    Stored("no room", "bodies.motion.placing:NoRoom"),
    Stored("perceived", "bodies.body:perceived"),
    Stored("pedestrian", "bodies.walking.crowds:Pedestrian"),
    Stored("give way", "bodies.walking.crowds:GiveWay", "time_gap strength fade"),
    Stored("walkers give way", "bodies.walking.crowds:WalkersGiveWay"),
    Stored("seek", "bodies.walking.seeking:Seek", optional="goal speed within"),
    Stored(
        "trips",
        "bodies.walking.trips:Trips",
        "obstacles=_layout",
        rebuilt="table _ways _areas _latest",
    ),
]
