"""Classifiers for frames of float and categorical columns, and their scores."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    StandardScaler,
)

from ..data import codes, folds
from ..harness import timed

SMALLEST_PROBABILITY = 1e-6
N_BINS = 10


def classifiers(X: pd.DataFrame) -> dict[str, BaseEstimator]:
    """Return each peer, with the preprocessing that it needs for these columns."""
    categorical = X.select_dtypes("category").columns.tolist()
    numeric = X.columns.difference(categorical, sort=False).tolist()
    n_states = [len(X[name].cat.categories) + 1 for name in categorical]
    one_hot = OneHotEncoder(handle_unknown="ignore")
    median = SimpleImputer(strategy="median", keep_empty_features=True)
    scaled = make_pipeline(
        clone(median).set_params(add_indicator=True), StandardScaler()
    )
    binned = make_pipeline(median, KBinsDiscretizer(N_BINS, encode="ordinal"))
    ordinal = FunctionTransformer(lambda frame: codes(frame) + 1)  # 0 is a gap
    return {
        # With no penalty at all, boosting diverges on a rare class of `nursery`.
        "boosting": HistGradientBoostingClassifier(
            l2_regularization=0.01, random_state=0
        ),
        "forest": make_pipeline(
            make_column_transformer(
                (one_hot, categorical), ("passthrough", numeric), sparse_threshold=0
            ),
            RandomForestClassifier(n_jobs=-1, random_state=0),
        ),
        "logistic": make_pipeline(
            make_column_transformer((one_hot, categorical), (scaled, numeric)),
            LogisticRegression(max_iter=1000),
        ),
        "naive Bayes": make_pipeline(
            make_column_transformer((ordinal, categorical), (binned, numeric)),
            CategoricalNB(min_categories=n_states + [N_BINS] * len(numeric)),
        ),
    }


class Scores(NamedTuple):
    """Means over the folds. The times are those of one fit."""

    log_loss: float
    accuracy: float
    seconds: float
    cpu_seconds: float


def cross_validate(classifier: BaseEstimator, X: pd.DataFrame, y: pd.Series) -> Scores:
    """Score a classifier on the common folds.

    scikit-learn's log loss scorer neither clips at our level nor takes a class
    that training never saw, and the small sets have such classes.
    """
    scores = []
    for train, test in folds(len(y)):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn.preprocessing")
            fit = timed(partial(clone(classifier).fit, X.iloc[train], y.iloc[train]))
        probabilities = fit.result.predict_proba(X.iloc[test])
        is_true = y.to_numpy()[test, None] == fit.result.classes_
        of_truth = (probabilities * is_true).sum(axis=1)
        loss = -np.log(of_truth.clip(SMALLEST_PROBABILITY)).mean()
        accuracy = is_true[np.arange(len(test)), probabilities.argmax(axis=1)].mean()
        scores.append((loss, accuracy, fit.seconds, fit.cpu_seconds))
    return Scores(*np.mean(scores, axis=0).tolist())
