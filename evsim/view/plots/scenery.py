"""An Environment's plan: its floors, stairs, areas, walls and roads."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from evsim.view.replay.columns import Column

WALL = "#3d4653"
_STEP = 0.5  # Metres. A body this near a floor's height is on that floor.


def floors_of(scenery: dict[str, Any] | None) -> list[float]:
    """Their heights."""
    ground = scenery and scenery["ground"]
    return [floor["z"] for floor in ground["floors"]] if ground else [0.0]


def level_at(floors: list[float], z: Any) -> Column:
    """The floor that something at that height is on, or above."""
    return np.asarray(np.maximum(np.searchsorted(floors, np.add(z, _STEP), "right") - 1, 0))


def draw_scenery(axes: Axes, scenery: dict[str, Any], level: int) -> None:
    if scenery["ground"]:
        _draw_ground(axes, scenery["ground"], floors_of(scenery), level)
    if scenery["roads"] and not level:
        _draw_roads(axes, scenery["roads"])
    walls = [wall for wall in scenery["walls"] if wall[4] == level]
    for is_door, style in ((False, "-"), (True, ":")):
        lines = [(wall[:2], wall[2:4]) for wall in walls if (wall[6] >= 0) == is_door]
        axes.add_collection(LineCollection(lines, color=WALL, lw=1.2, ls=style, zorder=0.9))


def shut_doors(scenery: dict[str, Any], level: int, shut: frozenset[str]) -> LineCollection:
    doors = [wall for wall in scenery["walls"] if wall[4] == level and wall[6] >= 0]
    lines = [(door[:2], door[2:4]) for door in doors if scenery["doors"][door[6]] in shut]
    return LineCollection(lines, color=WALL, lw=3.5, zorder=1.5)


def _draw_ground(axes: Axes, ground: dict[str, Any], floors: list[float], level: int) -> None:
    axes.set_facecolor("#e7eaee")
    _fill(axes, ground["floors"][level]["polygons"], facecolor="#fcfcfb", edgecolor="#8a93a0")
    if (terrain := ground["terrain"]) and not level:
        _draw_terrain(axes, terrain)
    for blocked in ground["blocked"]:
        if blocked["z"] == floors[level]:
            _fill(axes, blocked["polygons"], facecolor="#d4dbe2", edgecolor="#7d93a8", hatch="////")
    for corners in np.array(ground["stairs"]):
        if level_at(floors, corners[0, 2]) <= level <= level_at(floors, corners[2, 2]):
            _fill(axes, [[corners[:, :2]]], facecolor="#e6dcc8", edgecolor="#8a7a58")
    for area in ground["areas"]:
        if area["z"] == floors[level]:
            _fill(axes, area["polygons"], facecolor="#7a5ea812", edgecolor="#7a5ea888", ls="--")


def _draw_terrain(axes: Axes, terrain: dict[str, Any]) -> None:
    heights = np.array(terrain["heights"], float)
    if min(heights.shape) > 1 and np.ptp(heights) > 0:
        cell, origin = terrain["cell"], terrain["origin"]
        x, y = (origin[i] + cell * np.arange(heights.shape[1 - i]) for i in (0, 1))
        axes.contourf(x, y, heights, cmap="YlOrBr", alpha=0.3, zorder=0.5)
        axes.contour(x, y, heights, colors="#8a7a58", linewidths=0.4, zorder=0.5)


def _draw_roads(axes: Axes, roads: dict[str, Any]) -> None:
    import shapely

    axes.set_facecolor("#eef2ea")
    shapes = [shapely.Point(each["at"][:2]).buffer(each["radius"]) for each in roads["junctions"]]
    lanes = []
    for segment in roads["segments"]:
        line = shapely.LineString([point[:2] for point in segment["points"]])
        width, count = segment["width"], segment["lanes"]
        shapes.append(line.buffer(width / 2))
        lanes += [line.offset_curve(width * (0.5 - lane / count)) for lane in range(1, count)]
    polygons = [
        [shapely.get_coordinates(ring) for ring in shapely.get_rings(part)]
        for part in shapely.get_parts(shapely.union_all(shapes))
    ]
    _fill(axes, polygons, facecolor="#c9ced6", edgecolor="#a6adb8")
    lines = [*map(shapely.get_coordinates, shapely.get_parts(lanes))] if lanes else []
    axes.add_collection(LineCollection(lines, color="white", lw=0.4, zorder=0.6))


def _fill(axes: Axes, polygons: Any, **style: Any) -> None:
    """Each is its outer ring and then its holes, which must turn the other way to stay empty."""
    rings = []
    for polygon in polygons or ():
        for place, points in enumerate(polygon):
            x, y = (ring := np.array(points)).T
            turns_left = np.dot(x, np.roll(y, -1)) > np.dot(y, np.roll(x, -1))
            ring = ring if turns_left == (place == 0) else ring[::-1]
            rings.append(Path([*ring, ring[0]], closed=True))
    if rings:
        axes.add_artist(PathPatch(Path.make_compound_path(*rings), lw=0.6, zorder=0.5, **style))
