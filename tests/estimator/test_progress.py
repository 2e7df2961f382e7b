import pytest
from sklearn.callback import FitCallback, ProgressBar
from sklearn.model_selection import GridSearchCV

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.datasets import make_video_survey
from tests.estimator.samples import survey


class Recorder(FitCallback):
    def __init__(self, interrupt_at=None):
        self.events, self.interrupt_at = [], interrupt_at

    def setup(self, estimator, context):
        self.events.append(("setup", None))

    def on_fit_task_begin(self, estimator, context):
        self.events.append(("begin", context))
        if context.task_name == self.interrupt_at:
            raise KeyboardInterrupt

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.last_seen = X, fitted_estimator
        self.events.append(("end", context))

    def teardown(self, estimator, context):
        self.events.append(("teardown", None))


@pytest.fixture(autouse=True)
def wide_terminal(monkeypatch):
    monkeypatch.setattr("rich._console", None)
    monkeypatch.setenv("COLUMNS", "200")


def test_each_step_is_a_task_and_tasks_nest():
    recorder = Recorder()
    estimator = CompositionalModelEstimator().set_callbacks(recorder)
    estimator.fit(make_video_survey(random_state=0))
    open_tasks, moves = [], []
    for event, context in recorder.events[1:-1]:
        if event == "begin":
            open_tasks.append(context)
            moves += [context.task_name] * (context.max_subtasks == 0)
        else:
            assert open_tasks.pop() is context
    assert not open_tasks
    assert len(moves) > 32
    assert moves == [step.move for step in estimator.history_][: len(moves)]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_progress_bar_shows_steps_and_bits(capsys, method):
    estimator = CompositionalModelEstimator(max_bits_ratio=0.5)
    getattr(estimator.set_callbacks(ProgressBar()), method)(*survey())
    shown = capsys.readouterr().out
    assert "step 1: " in shown
    assert f"{estimator.model_bits_:,} of {estimator.data_bits_ / 2:,.0f} bits" in shown


def test_progress_nests_under_a_grid_search(capsys):
    search = GridSearchCV(CompositionalModelEstimator(), {"base": [50, 100]}, cv=2)
    search.set_callbacks(ProgressBar()).fit(*survey())
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("GridSearchCV")
    outcomes = [line for line in lines if "converged, step" in line]
    assert len(outcomes) == 5
    assert all(line.startswith("  ") for line in outcomes)


def test_callbacks_see_the_rows_and_the_finished_model():
    (X, y), recorder = survey(), Recorder()
    estimator = CompositionalModelEstimator().set_callbacks(recorder).fit(X, y)
    rows, fitted = recorder.last_seen
    assert rows is X
    assert fitted.model_ is estimator.model_


def test_an_interrupt_ends_the_fit_and_keeps_the_earlier_one():
    X, y = survey()
    estimator = CompositionalModelEstimator().fit(X, y)
    model, recorder = estimator.model_, Recorder(interrupt_at="add")
    with pytest.raises(KeyboardInterrupt):
        estimator.set_callbacks(recorder).fit(X)
    assert estimator.model_ is model
    assert recorder.events[-2][1].task_name == "add"
    assert recorder.events[-1] == ("teardown", None)
