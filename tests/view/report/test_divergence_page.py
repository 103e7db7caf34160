import pytest

from evsim import (
    EXCLUSIVE,
    WAIT,
    Agent,
    EvsimError,
    Interaction,
    Model,
    Row,
    Update,
    first_divergence,
)
from tests.view.report.pages import Page

NAME = "<script>alert(1)</script>$x^$"


class Desk(Agent):
    last: int = 0


class Client(Agent):
    pass


def setup(world):
    for family in (Desk, Client, Client):
        world.spawn(family)


def test_a_divergence_shows_its_reasons_records_and_timelines(tmp_path):
    use = Interaction(name=NAME, occupancy=EXCLUSIVE, duration=2)
    found = first_divergence(Model([Row(Client, use, Desk, when_busy=WAIT)], setup), 9)
    panels = [part.axes[0] for part in found.plot().subfigs]
    assert [panel.get_title("left") for panel in panels] == [*found.engines]
    assert all(panel.collections and panel.get_xlim() == found.window for panel in panels)
    found.save_report(path := tmp_path / "report.html")
    for page in (Page(path.read_text("utf-8")), Page(found._repr_html_())):
        assert all(text in page.text for text in (found.headline, *found.why, NAME))
        assert {"table", "img"} <= page.tags and "script" not in page.tags


def test_one_in_fields_alone_has_no_picture():
    def count(desk, world):
        desk.last = max(each.last for each in world.agents(Desk)) + 1

    model = Model([], lambda w: [w.spawn(Desk), w.spawn(Desk)], updates=[Update(Desk, count)])
    found = first_divergence(model, 3, "naive:fixed,naive:synchronous")
    page = Page(found._repr_html_())
    assert found.why[0] in page.text and "img" not in page.tags
    with pytest.raises(EvsimError, match="no records to draw"):
        found.plot()
