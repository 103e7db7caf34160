"""Names in a right-to-left script leave the sentences round them in their order."""

import pytest

CLINIC = """
from evsim import *

Patient, Doctor = (type(name, (Agent,), {{}}) for name in ({patient!r}, {doctor!r}))

def model():
    def {treat}(world, agent): pass
    def setup(world):
        world.at(2.5, {treat}, world.spawn(Doctor))
        for time in (0, 0.1, 0.2):
            world.at(time, lambda world: world.spawn(Patient))
    treat = Interaction(name={treat!r}, duration=2, occupancy=EXCLUSIVE)
    return Model([Row(Patient, treat, Doctor, when_busy=WAIT)], setup)
"""

# The blocks of text in which some word is drawn before the one that it follows.
TURNED = """[...document.querySelectorAll(
    ".caption, #agent-name, #doing, #why :is(p, h4, li > span), #history td, #pending td"
)].filter((block) => {
    const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
    const boxes = [];
    while (walker.nextNode()) {
        for (const word of walker.currentNode.data.matchAll(/[\\p{L}\\d]+|→/gu)) {
            const range = new Range();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            boxes.push(range.getClientRects()[0]);
        }
    }
    const before = (box, last) => box.top < last.bottom - 6 && box.left < last.left;
    return boxes.some((box, i) => box && boxes[i - 1] && before(box, boxes[i - 1]));
}).map((block) => block.textContent)"""


@pytest.mark.parametrize("names", [("مريض", "طبيب", "علاج"), ("חולה", "רופא", "טיפול")])
def test_no_sentence_is_turned_round(tab, view, tmp_path, names):
    patient, doctor, treat = names
    file = tmp_path / "clinic.py"
    file.write_text(CLINIC.format(patient=patient, doctor=doctor, treat=treat), encoding="utf-8")
    page = view(file, "--until", 9)
    for address in ("t=1&agent=3&why=wait", "agent=2&why=0.1", "t=2&agent=0", "t=2.5&agent=2"):
        tab.open(f"{page}#{address}").expect("#inspector").to_contain_text(doctor)
        assert tab.read(TURNED) == []
    tab.open(f"{page}#t=1&family={doctor}")
    assert tab.read("sides[0].ledger.lanes.map((lane) => lane.id)") == [0]
    tab.read("(document.getElementById('pending').innerHTML = '<table><td>مريض 1 → طبيب')")
    assert tab.read(TURNED) != []  # As it would be with no isolation.
