import pytest

from evsim.files.privacy import without_folders


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}/prices.csv", ".../prices.csv"),
        ("{}/last year.csv", ".../last year.csv"),
        ("{}/absent/prices.csv", ".../prices.csv"),
        ("No such file: '{}/not there/a b.csv', sorry", "No such file: '.../a b.csv', sorry"),
        ("m (a={0}/a.csv, b={0}/b.csv, unit=m/s)", "m (a=.../a.csv, b=.../b.csv, unit=m/s)"),
        ("file://{}/a.csv", "file://.../a.csv"),
        ("~/absent/a.csv", ".../a.csv"),
        (r"C:\Users\someone\a.csv", ".../a.csv"),
        (r"'D:\\Big Client\\a.csv'", "'.../a.csv'"),
        (r"\\server\client\a.csv", ".../a.csv"),
    ],
)
def test_a_whole_path_keeps_only_its_name(tmp_path, text, expected):
    (folder := tmp_path / "Big Client").mkdir()
    assert without_folders(text.format(folder)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "data/a.csv",
        "1 / 2 / 3",
        "km/h",
        "/ab+c/i",
        "https://example.test/tmp/a",
        r"\d+\s",
        r"'\\d+'",
        "/",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_folders(text) == text
