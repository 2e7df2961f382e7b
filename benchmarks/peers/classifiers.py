"""Classifiers for frames of float and categorical columns, and their scores."""

import json
import warnings
from functools import partial
from pathlib import Path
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
from threadpoolctl import threadpool_limits

from ..data import blanked, codes, folds
from ..harness import timed

SMALLEST_PROBABILITY = 1e-6
N_BINS = 10
# Beyond these, CatBoost's target statistics for categories take it many minutes.
CATBOOST_ROWS, CATBOOST_CLASSES = 10_000, 5


def _categories_as_text(X: pd.DataFrame) -> pd.DataFrame:
    """CatBoost takes no gaps in a category, so they become one more label."""
    names = X.select_dtypes("category").columns
    return X.assign(**{name: X[name].cat.codes.astype(str) for name in names})


def _numbered(X: pd.DataFrame) -> pd.DataFrame:
    """LightGBM refuses punctuation in the names of columns."""
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis="columns")


def rivals(X: pd.DataFrame, y: pd.Series) -> dict[str, BaseEstimator]:
    """Return the peers from outside scikit-learn."""
    from catboost import CatBoostClassifier
    from interpret.glassbox import ExplainableBoostingClassifier
    from lightgbm import LGBMClassifier

    n_classes = y.nunique()
    costly = len(X) > CATBOOST_ROWS or n_classes > CATBOOST_CLASSES
    catboost = CatBoostClassifier(
        cat_features=tuple(X.select_dtypes("category").columns) or None,
        one_hot_max_size=255 if costly else None,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    return {
        "CatBoost": make_pipeline(FunctionTransformer(_categories_as_text), catboost),
        "LightGBM": make_pipeline(
            FunctionTransformer(_numbered), LGBMClassifier(n_jobs=1, verbose=-1)
        ),
        "EBM": ExplainableBoostingClassifier(n_jobs=1),
    }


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
            RandomForestClassifier(random_state=0),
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
    """Means over the folds. The times are CPU seconds of one call."""

    log_loss: float
    accuracy: float
    blanked_log_loss: float
    fit_seconds: float
    predict_seconds: float


def _log_loss(probabilities: np.ndarray, is_true: np.ndarray) -> float:
    # scikit-learn's neither clips at our level nor takes a class that training
    # never saw, and the small sets have such classes.
    of_truth = (probabilities * is_true).sum(axis=1)
    return -np.log(of_truth.clip(SMALLEST_PROBABILITY)).mean()


def cross_validate(classifier: BaseEstimator, X: pd.DataFrame, y: pd.Series) -> Scores:
    """Score a classifier on the common folds, on one thread."""
    scores = []
    for train, test in folds(len(y)):
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn.preprocessing|interpret")
            fit = timed(partial(clone(classifier).fit, X.iloc[train], y.iloc[train]))
            whole = timed(partial(fit.result.predict_proba, X.iloc[test]))
            with_gaps = fit.result.predict_proba(blanked(X.iloc[test]))
        is_true = y.to_numpy()[test, None] == fit.result.classes_
        scores.append(
            Scores(
                _log_loss(whole.result, is_true),
                is_true[np.arange(len(test)), whole.result.argmax(axis=1)].mean(),
                _log_loss(with_gaps, is_true),
                fit.cpu_seconds,
                whole.cpu_seconds,
            )
        )
    return Scores(*np.mean(scores, axis=0).tolist())


def remembered(
    file: Path, classifier: BaseEstimator, X: pd.DataFrame, y: pd.Series
) -> Scores:
    """Return the scores kept in a file, which is first written if it is missing."""
    if not file.exists():
        scores = cross_validate(classifier, X, y)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(scores._asdict()))
    return Scores(**json.loads(file.read_text()))
