"""Small synthetic tables for the estimator's tests."""

from functools import cache

from sklearn_compmodel.datasets import make_video_survey

FEATURES = ["age", "sex", "edu", "Q1", "Q2", "V1", "T1"]


@cache
def _survey():
    return make_video_survey(3000, as_frame=True, random_state=0).astype(str)


def survey(n_rows=600, target="V2"):
    """Return a frame of text and a named series of three classes."""
    rows = _survey().head(n_rows)
    return rows[FEATURES].copy(), rows[target].copy()
