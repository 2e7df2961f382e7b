"""Learn a real table and a synthetic survey, and report on both models.

Run it as `python docs/learn_tables.py`. It needs no extras and no download.
"""

from sklearn.datasets import load_wine
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import train_test_split

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.datasets import make_video_survey


def classify_wines() -> None:
    wine = load_wine()
    X, X_test, y, y_test = train_test_split(
        wine.data, wine.target_names[wine.target], stratify=wine.target, random_state=0
    )
    classifier = CompositionalModelEstimator().fit(X, y)
    accuracy = accuracy_score(y_test, classifier.predict(X_test))
    loss = log_loss(y_test, classifier.predict_proba(X_test))

    print("== Wines (real data, shipped with scikit-learn) ==\n")
    print(classifier.summary(feature_names=wine.feature_names))
    print(f"\nOn {len(y_test)} held-out wines")
    print(f"  underfit score  {classifier.score(X_test, y_test):.3f}")
    print(f"  accuracy        {accuracy:.3f}")
    print(f"  log loss        {loss:.3f}")


def model_survey() -> None:
    answers, truth = make_video_survey(return_model=True, random_state=0)
    new_answers = make_video_survey(10_000, random_state=1)
    joint = CompositionalModelEstimator().fit(answers)
    fit = joint.score_samples(new_answers).mean()
    # The entropy of a composition, when its tables are its marginals.
    entropy, covered = 0.0, set()
    for table in truth.distributions:
        entropy += table.entropy() - table.entropy(covered.intersection(table.names))
        covered.update(table.names)

    print("== Video survey (synthetic) ==\n")
    print(joint.summary(feature_names=truth.domain.names))
    print(f"\nOn {len(new_answers):,} new respondents")
    print(f"  underfit score  {joint.score(new_answers):.3f}")
    print(f"  log-likelihood  {fit:.3f} nats a row (the true model: {-entropy:.3f})")


if __name__ == "__main__":
    classify_wines()
    print()
    model_survey()
