"""Actors, resources and zones on the replay page."""

STREET = """
from evsim import Box, Interaction, Model
from evsim.minds import Actor, Behaviour, Context, Resource, context_rows


class Pose(Interaction):
    duration = 4


class Legs(Resource):
    pass


class Person(Actor):
    resources = [Legs]


class Music(Context):
    radius = 3
    rules = [Behaviour(name, Pose(name=name), needs=[Legs]) for name in ("Dance", "Kneel")]


def model():
    def setup(world):
        world.spawn(Person, at=(4, 5))
        world.spawn(Music, at=(5, 5))

    return Model(context_rows(Person, Music), setup, Box(10, 10))
"""


def test_the_page_answers_for_the_person_and_draws_no_resource(tab, view, tmp_path):
    (file := tmp_path / "street.py").write_text(STREET, encoding="utf-8")
    tab.open(view(file, "--until", 6)).choose(0).seek(1.5).press("y")
    (page,) = tab.texts("body")
    assert "Person 0 is doing Dance (legs) until 4" in page
    assert "At time 1, Person 0 goes on with Dance." in page
    assert "the resource Legs: Dance (force 50) holds legs of Person 0" in page
    assert tab.read("[...sides[0].space.marks.keys()]") == [0]
    assert tab.read("state.runs[0].name(1, 0)") == "legs of Person 0"
    assert tab.read("state.runs[0].looks.map((look) => look.zone).filter(Boolean)") == [3]
