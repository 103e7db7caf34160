"""Any name on any screen: long names, right-to-left names, the theme, the keys and the focus."""

import pytest

from evsim import Simulation
from evsim.scenarios import atm
from tests.view.replay.browser.test_replay import ATM, BOTH

LONG = ("EmergencyPhysician", "AmbulatoryPatientWithMinorInjuries", "ComprehensiveAssessment")
ARABIC = ("طبيب", "مريض", "علاج")
WARD = """
from evsim import *

DOCTOR, PATIENT, TREAT = {names!r}
Doctor, Patient, *others = (
    type(name, (Agent,), {{}}) for name in (DOCTOR, PATIENT, DOCTOR + "2", DOCTOR + "3")
)

def model():
    def setup(world):
        for family in (Doctor, *others, *[Patient] * 5):
            world.spawn(family)
    rows = [
        Row(Patient, Interaction(name=TREAT + end, duration=6, occupancy=EXCLUSIVE), family,
            when_busy=QUEUE)
        for family, end in zip((Doctor, *others), ("", "2", "3"))
    ]
    looks = {{Patient: Look(label=3 * TREAT)}}
    return Model(rows, setup, measures={{3 * DOCTOR: lambda world: 1}}, looks=looks)
"""

# The elements whose text is cut off or runs out of them, with no sign.
CUT = """[...document.querySelectorAll(
    "html, header, aside, #matrix, #matrix :is(td, th), .legend, .side, .heading, .tools"
)].filter((each) => each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.outerHTML.slice(0, 60))"""


@pytest.fixture(scope="module")
def ward(view, tmp_path_factory):
    def ward(names):
        file = folder / f"ward{len(names[0])}.py"
        file.write_text(WARD.format(names=names), encoding="utf-8")
        return view(file, "--until", 12)

    folder = tmp_path_factory.mktemp("ward")
    return ward


def resize(tab, width):
    tab.page.set_viewport_size({"width": width, "height": {390: 800, 1280: 720, 1920: 1080}[width]})
    return tab


@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_long_names_fit_or_end_in_a_sign_and_can_be_read(tab, ward, width):
    doctor, patient, _ = LONG
    resize(tab, width).record_text().open(ward(LONG) + "#t=1")
    assert tab.read(CUT) == []
    assert len(tab.texts("#matrix .entry")) == 3
    lanes = [text for text in tab.painted(".scroller canvas") if text.endswith((" 0", " 3"))]
    assert f"{doctor} 0" in lanes
    (name,) = {text for text in lanes if text.startswith(patient[:5])}
    assert name == f"{patient} 3" or (width < 1920 and name.endswith("… 3"))
    top = tab.read("sides[0].ledger.lanes.find((lane) => lane.id === 3).top")
    scale = tab.read("module.display.scale", module="display")
    tab(".scroller canvas").hover(position={"x": 20, "y": (top + 28) * scale})
    tab.expect("#tooltip").to_have_text(f"{patient} 3")
    tab(".space canvas").hover(position={"x": 20, "y": 10})
    tab.expect("#tooltip").to_contain_text(doctor)
    assert tab.choose(3).press("y").read(CUT) == []


@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_the_ledgers_filters_are_not_clipped(tab, view, width):
    clipped = """[...document.querySelectorAll("#ledger-tools select")].filter((select) => {
        const { fontSize } = getComputedStyle(select);
        const whole = document.body.appendChild(select.cloneNode(true));
        Object.assign(whole.style, { position: "fixed", fontSize });
        return whole.offsetWidth > select.offsetWidth + 1;
    }).map(({ id }) => id)"""
    assert resize(tab, width).open(view(*BOTH)).read(clipped) == []


def test_a_caption_that_is_cut_says_so_and_opens(tab, ward, view):
    hidden = "(({ scrollHeight: all, clientHeight: seen }) => all - seen)(sides[0].caption.text)"
    resize(tab, 390).open(ward(LONG) + "#t=1")
    assert tab.read(hidden) > 10
    assert tab(".caption").evaluate("text => getComputedStyle(text).webkitLineClamp") != "none"
    tab.page.get_by_role("button", name="more", exact=True).click()
    assert tab.settle().read(hidden) <= 2
    tab.requests.clear()
    tab.open(view(*ATM) + "#t=0.001").expect(".caption-line button").to_be_hidden()


def test_an_arabic_name_leaves_the_arrows_as_they_are(tab, ward):
    """What is painted is laid out again as text, where the place of each word can be read."""
    doctor, patient, treat = ARABIC
    tab.record_text().open(ward(ARABIC) + "#t=1")
    order = """([text, words]) => {
        const line = Object.assign(document.createElement("p"), { textContent: text });
        document.body.append(line);
        const left = (word) => {
            const range = new Range();
            range.setStart(line.firstChild, text.indexOf(word));
            range.setEnd(line.firstChild, text.indexOf(word) + word.length);
            return range.getBoundingClientRect().left;
        };
        const sorted = words.toSorted((a, b) => left(a) - left(b));
        line.remove();
        return sorted;
    }"""
    painted = tab.painted(".scroller canvas")
    for words in (
        [treat, "→", doctor],
        [treat, "←", patient],
        [patient, "(5 listed)"],
        [doctor, "0"],
    ):
        text = next(text for text in painted if all(word in text for word in words))
        assert tab.page.evaluate(order, [text, words]) == words
    bare = [treat, "→", doctor]
    assert tab.page.evaluate(order, [" ".join(bare), bare]) != bare


# The mean lightness of what is painted on each canvas, and of the page.
LIGHTNESS = """[...document.querySelectorAll(":is(.space, .scroller) > canvas")].map((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const painted = data.filter((_, i) => i % 4 === 1 && data[i + 2] === 255);
    return painted.reduce((sum, green) => sum + green, 0) / painted.length;
}).concat(Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)))"""


@pytest.mark.parametrize("scenario", [ATM, pytest.param(("boxes",), marks=pytest.mark.slow)])
def test_the_theme_follows_the_system_until_it_is_switched(tab, view, scenario):
    def is_dark():
        (dark,) = {lightness < 128 for lightness in tab.settle().read(LIGHTNESS)}
        assert tab("#theme").get_attribute("aria-pressed") == str(dark).lower()
        return dark

    tab.page.emulate_media(color_scheme="dark")
    tab.open(view(*scenario) + "#t=2")
    assert is_dark()
    tab.page.emulate_media(color_scheme="light")
    assert not is_dark()
    tab("#theme").click()
    assert is_dark()
    tab.page.emulate_media(color_scheme="dark")
    tab.press("t")
    assert not is_dark()


def test_the_ledgers_text_grows_with_the_screen_and_on_request(tab, view):
    def size():
        return tab.settle().read("painted.findLast(({ text }) => text === 'Machine 2').size")

    tab.record_text().open(view(*ATM) + "#t=43.5")
    usual = size()
    resize(tab, 1920)
    assert size() > 1.25 * usual
    resize(tab, 1280)("#larger").click()
    tab.press(">")
    assert size() == pytest.approx(1.45 * usual, rel=0.01)
    assert tab.read(CUT) == []
    lane = tab.read("sides[0].ledger.lanes.find((lane) => lane.id === 3).top")
    tab(".scroller canvas").click(position={"x": 20, "y": 1.45 * (lane + 28)})
    tab.expect("#agent-name").to_have_text("Machine 3")
    tab.press("<", "<", "<")
    assert size() == usual


def test_arrow_keys_step_by_event_wherever_the_focus_is_but_in_a_text_box(tab, view):
    trace = Simulation(atm.model(), trace=True).run(60).trace
    times = iter(sorted({t for r in trace for t in (r.decided, r.start, r.end) if t}))
    tab.open(view(*ATM))
    speed = tab.read("state.speed")
    for control in (
        "#scrub",
        "#speed",
        "#family",
        "#follow",
        "#play",
        "summary:visible",
        ".scroller",
    ):
        tab(control).first.focus()
        assert tab.press("ArrowRight").read("state.time") == pytest.approx(next(times), abs=1e-5)
    assert tab.read("[state.speed, state.filter.family]") == [speed, ""]
    before = tab.read("state.time")
    tab("#ids").focus()
    assert tab.press("ArrowLeft").read("state.time") == before


@pytest.mark.slow
def test_the_focus_is_never_lost(tab, view):
    def focus():
        return tab.settle().read("document.activeElement.id || document.activeElement.className")

    def within(selector):
        return tab.settle().read(f"Boolean(document.activeElement.closest('{selector}'))")

    tab.open(view(*BOTH) + "#t=43.5&side=1").choose(21)
    assert focus() == "scroller"
    tab("#pending button").first.focus()
    for key in ("ArrowRight", "Enter", "Enter"):  # Each rebuilds the list.
        tab.press(key)
        assert tab.read("document.activeElement === document.querySelector('#pending button')")
    tab("#history").get_by_text("why?").first.press("Enter")
    tab.page.get_by_label("Next decision").focus()
    for _ in range(6):  # It is disabled at the last one.
        tab.press("Enter")
        assert within("#why")
    tab("#deselect").press("Enter")
    tab.expect("#inspector").to_be_hidden()
    assert within("aside")
    tab(".scroller").first.focus()
    tab.press("e")
    assert within(".side")
    tab("#next").click()
    assert focus() == "next"
    assert tab.press(" ").read("state.playing")  # And does not press the button again.
    tab("#until").click()
    assert not within("#transport")  # A click on nothing is the reader's choice.
