import pickle
import traceback
import warnings

import pytest

from evsim.loading.scenario import load_scenario
from evsim.pickling.pickler import dumps


@pytest.mark.parametrize("copied", [False, True])
def test_a_traceback_through_a_scenario_shows_its_line_and_gives_no_warning(tmp_path, copied):
    (file := tmp_path / "failing.py").write_text("def model():\n    raise KeyError(7)\n")
    model = load_scenario(str(file)).module.model
    model = pickle.loads(dumps(model)) if copied else model
    with pytest.raises(KeyError) as raised:
        model()
    with warnings.catch_warnings(action="error"):
        assert traceback.extract_tb(raised.tb)[-1].line == "raise KeyError(7)"
