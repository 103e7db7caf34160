"""Classification against shapely, slice by slice."""

import cmath
import math
from collections import Counter

import numpy as np
import pytest
import shapely

from evsim import ModelError
from evsim.bodies import PedestrianView, Pyramid, Sphere
from evsim.bodies.sight.solids import Solid

FRUSTUMS = [
    Sphere(2.0),
    Pyramid(3.0, 1.0, 1.2, near=1.0),
    Pyramid(2.0, 2.4, 0.8),
    PedestrianView(1.8, 3.0, 1.3, 1.4),
]
LEVELS = np.arange(-12, 13) / 4
MARGIN = 0.01  # Shapely's circles are polygons, so closer calls than this are not judged.


def section(frustum, z):
    """The frustum's slice at a height above the eye."""
    parts = []
    if abs(z) < getattr(frustum, "radius", 0):
        parts.append(shapely.Point(0, 0).buffer(math.sqrt(frustum.radius**2 - z * z), 16))
    if hasattr(frustum, "far"):
        far, slope = frustum.far, math.tan(frustum.angle / 2)
        near = max(getattr(frustum, "near", 0), abs(z) / math.tan(frustum.vertical_angle / 2))
        wedge = shapely.Polygon([(0, 0), (far, far * slope), (far, -far * slope)])
        if near < far:
            parts.append(wedge & shapely.box(near, -99, far, 99))
    return shapely.union_all(parts)


def tallest(frustum):
    ahead = frustum.far * math.tan(frustum.vertical_angle / 2) if hasattr(frustum, "far") else 0
    return max(ahead, getattr(frustum, "radius", 0))


def judge(footprint, slices, tall_enough, plan):
    shapely.prepare(footprint)
    if shapely.covers(slices, footprint).all():
        return "inside"
    if not shapely.intersects(footprint, slices).any():
        return "outside"
    return "enclosing" if tall_enough and footprint.covers(plan) else "partly inside"


def solid(centre, axis, length, width, radius, low=None, high=None):
    heights = (0.0, 0.0, math.inf)
    if low is not None:
        heights = max(low, -high, 0.0), max(-low, high), min(-low, high)
    return Solid(centre, axis, length / 2, width / 2, radius, *heights)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("frustum", FRUSTUMS, ids=repr)
def test_classes_match_shapely(frustum, dimensions):
    random, seen = np.random.default_rng(1), Counter()
    sections = np.array([section(frustum, z) for z in LEVELS])
    shapely.prepare(sections)
    plan = section(frustum, 0)
    for _ in range(400):
        scale = random.choice([0.4, 0.4, 1.5, 9])
        centre = complex(*random.normal((1.3, 0), random.choice([0.5, 1.6])))
        axis = cmath.rect(1, random.uniform(0, 7))
        length, width, radius = random.uniform(0, scale, 3) * (random.random(3) < 0.7)
        steps = int(scale * 3)
        low, high = np.sort(random.integers(-steps, steps + 1, 2)) + 12
        low, high = (0, 24) if random.random() < scale / 20 else np.clip((low, high), 0, 24)
        if dimensions == 2:
            slices, tall_enough, heights = plan, True, ()
        else:
            slices, heights = sections[low : high + 1], (LEVELS[low], LEVELS[high])
            tall_enough = min(-heights[0], heights[1]) >= tallest(frustum)
            if any(abs(z) == getattr(frustum, "radius", None) for z in heights):
                continue
        corners = centre + axis * np.array([1, -1, -1, 1]) * length / 2
        corners += axis * 1j * np.array([1, 1, -1, -1]) * width / 2
        core = shapely.multipoints(np.c_[corners.real, corners.imag]).convex_hull
        verdicts = {
            judge(core.buffer(radius + margin, 16), slices, tall_enough, plan)
            for margin in (1e-9, 2 * MARGIN)
        }
        if len(verdicts) == 1:
            # The one in the middle, or without a radius the bare rectangle.
            radius += MARGIN if radius else 0
            found = frustum._evsim_classify(solid(centre, axis, length, width, radius, *heights))
            assert {found} == verdicts, (centre, axis, length, width, radius, heights)
            seen[found] += 1
            if found != "outside":
                reach = np.array([math.hypot(length, width) / 2 + radius])
                assert frustum._evsim_may_touch(np.array([centre]), reach).all()
    assert len(seen) == 4 and seen.total() > 370, seen


def test_a_disc_off_a_corner_is_outside_though_no_face_parts_them():
    pyramid = Pyramid(4.0, math.pi / 2)
    off = 4 + 4j + cmath.rect(1, math.radians(67.5))
    assert pyramid._evsim_classify(solid(off, 1, 0, 0, 0.99)) == "outside"
    assert pyramid._evsim_classify(solid(off, 1, 0, 0, 1.01)) == "partly inside"


def test_inside_the_union_but_neither_part():
    view, random, joint = PedestrianView(2.0, 5.0, 1.2, 1.6), np.random.default_rng(2), 0
    plan, (sphere, pyramid) = section(view, 0), view._evsim_parts
    for _ in range(300):
        centre, turn = complex(*random.normal((1.4, 0), 0.3)), random.normal(0, 0.5)
        length, width, radius = random.uniform((1, 0, 0.02), (3, 0.8, 0.5))
        box = shapely.box(-length / 2, -width / 2, length / 2, width / 2)
        box = shapely.affinity.rotate(box, turn, use_radians=True)
        box = shapely.affinity.translate(box, centre.real, centre.imag)
        thin, fat = (plan.covers(box.buffer(radius + by, 16)) for by in (-MARGIN, MARGIN))
        if thin == fat:
            body = solid(centre, cmath.rect(1, turn), length, width, radius)
            assert view._evsim_classify(body) == ("inside" if fat else "partly inside")
            joint += fat and "inside" not in (
                sphere._evsim_classify(body),
                pyramid._evsim_classify(body),
            )
    assert joint > 30


def test_edges_are_included():
    assert Sphere(2)._evsim_classify(solid(3 + 0j, 1, 0, 0, 1)) == "partly inside"
    assert Sphere(2)._evsim_classify(solid(1 + 0j, 1, 0, 0, 1)) == "inside"
    assert Pyramid(2)._evsim_classify(solid(2 + 0j, 1, 0, 0, 0)) == "inside"


@pytest.mark.parametrize("frustum", FRUSTUMS, ids=repr)
def test_the_outline_and_the_search_circle_fit_the_frustum(frustum):
    plan, (ahead, radius) = section(frustum, 0), frustum._evsim_circle
    drawn = shapely.union_all([shapely.Polygon(ring) for ring in frustum._evsim_outline(2)])
    assert drawn.symmetric_difference(plan).area < 0.01 * plan.area
    assert max(z for line in frustum._evsim_outline(3) for *_, z in line) == tallest(frustum)
    assert np.hypot(*(shapely.get_coordinates(plan) - (ahead, 0)).T).max() <= radius + 1e-9


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Sphere(0), "radius of a Sphere must be more than zero"),
        (lambda: Sphere("2"), "must be a number"),
        (lambda: Pyramid(math.inf), "far of a Pyramid must be finite"),
        (lambda: Pyramid(5, 120), r"math.radians\(120\)"),
        (lambda: Pyramid(5, near=5), "less than its far"),
        (lambda: PedestrianView(vertical_angle=math.pi), "vertical_angle of a PedestrianView"),
    ],
)
def test_bad_frustums(make, message):
    with pytest.raises(ModelError, match=message):
        make()
