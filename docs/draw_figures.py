"""Redraw the pictures of the manual: `python docs/draw_figures.py`."""

from pathlib import Path

from sklearn_compmodel import CompositionalModelEstimator, plots
from sklearn_compmodel.datasets import make_video_survey


def draw_figures(folder: Path) -> None:
    survey = make_video_survey(as_frame=True, random_state=0)
    held_out = make_video_survey(400, as_frame=True, random_state=1)
    joint = CompositionalModelEstimator().fit(survey)
    X, y = survey.drop(columns="V1"), survey["V1"]
    classifier = CompositionalModelEstimator().fit(X, y)
    displays = {
        "classifier-path": plots.BudgetPathDisplay.from_estimator(
            classifier, X, y, bases=[4, 32, "auto"], ratios=[0.001, 0.003, 0.01, 0.1, 1]
        ),
        "effect": plots.EffectDisplay.from_estimator(classifier, "age"),
        "persegram": plots.PersegramDisplay.from_estimator(joint),
        "dependence-graph": plots.DependenceGraphDisplay.from_estimator(joint),
        "bit-budget": plots.BitBudgetDisplay.from_estimator(joint),
        "budget-path": plots.BudgetPathDisplay.from_estimator(
            joint, survey, bases=[50, 200, "auto"]
        ),
        "underfit": plots.UnderfitDisplay.from_estimator(joint, held_out),
    }
    folder.mkdir(exist_ok=True)
    for name, display in displays.items():
        display.figure_.savefig(folder / f"{name}.png", dpi=80)


if __name__ == "__main__":
    draw_figures(Path(__file__).parent / "images")
