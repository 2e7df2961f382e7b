import runpy
import sys
import tomllib
from pathlib import Path

import pytest

from sklearn_compmodel.datasets import make_video_survey
from sklearn_compmodel.plots import UnderfitDisplay

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("pandas", "pandas", lambda: make_video_survey(as_frame=True)),
        ("matplotlib.pyplot", "plot", UnderfitDisplay([0.5], [0.9]).plot),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, module, extra, use):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert extra in project["optional-dependencies"]
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"\[{extra}\]"):
        use()


@pytest.mark.filterwarnings("error")
def test_the_main_job_reports_on_both_tables(capsys):
    runpy.run_path(str(ROOT / "docs" / "learn_tables.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert output.count("Stopped: ") == 2
    assert "against 43,452 bits of data" in output
