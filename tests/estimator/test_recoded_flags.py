"""A flag that is served in another coding is refused, not taken for a gap."""

import numpy as np
import pytest

from sklearn_compmodel import CompositionalModelEstimator

pd = pytest.importorskip("pandas")


def fitted(no, yes):
    y = np.arange(80) % 2
    X = pd.DataFrame({"insured": [no, yes] * 40, "size": np.arange(80) % 3})
    return CompositionalModelEstimator().fit(X, y)


@pytest.mark.parametrize(
    ("coding", "served"),
    [
        (("no", "yes"), True),
        (("N", "Y"), np.False_),
        ((False, True), "yes"),
        ((0, 1), " N"),
    ],
)
def test_another_coding_is_refused_in_one_row_as_in_many(coding, served):
    model, row = fitted(*coding), {"insured": served, "size": 1}
    for X in (row, [row, row], pd.DataFrame([row] * 30)):
        with pytest.raises(ValueError, match="Column 'insured': It held"):
            model.predict_proba(X)


@pytest.mark.parametrize("coding", [("no", "yes"), (False, True)])
def test_a_stray_word_is_still_summed_out(coding):
    model = fitted(*coding)
    stray = model.predict_proba({"insured": "n/a", "size": 1})
    np.testing.assert_allclose(stray, model.predict_proba({"size": 1}))


def test_booleans_still_match_their_own_words():
    assert fitted("false", "true").predict({"insured": True, "size": 1}) == [1]


def test_a_row_as_a_series_is_told_a_way_that_works():
    model, row = fitted("no", "yes"), pd.Series({"insured": "yes", "size": 1})
    with pytest.raises(ValueError, match=r"X\.to_dict\(\)"):
        model.predict(row)
    assert model.predict(row.to_dict()) == [1]
