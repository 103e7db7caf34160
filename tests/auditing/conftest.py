import pytest


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "log.csv"

    return write
