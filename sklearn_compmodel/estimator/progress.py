"""The only contact with scikit-learn's callbacks, which are experimental."""

from typing import Any

from ..search import Step
from .state import FittedState

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:  # They may move. Fits then report no progress.

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Stands in for scikit-learn's."""

    def with_callbacks(method: Any) -> Any:
        """Stands in for scikit-learn's."""
        return method


__all__ = ["CallbackSupportMixin", "Progress", "with_callbacks"]

_FIRST_STAGE_STEPS = 16


class Progress:
    """Report one fit as a tree of tasks: the fit, its stages and their steps.

    `ProgressBar` draws a line for each task that has subtasks and never rewrites its
    text. So steps are grouped in stages of doubling length, each named after the bits
    at its start, and a long search needs only a few lines.
    """

    def __init__(self, estimator: CallbackSupportMixin, task: str, X: Any, y: Any):
        self._estimator = estimator
        self._data = {"X": X, "y": y}
        self._root: Any = None
        if hasattr(estimator, "_init_callback_context"):
            self._root = estimator._init_callback_context(task, max_subtasks=None)
            self._root.call_on_fit_task_begin(estimator=estimator, **self._data)
        self._stage: Any = None
        self._n_steps = 0
        self._stage_end = 0

    def on_step(self, step: Step) -> None:
        """Report a step of the search."""
        if self._root is None:
            return
        if self._stage is None or self._n_steps == self._stage_end:
            self._stage_end = max(_FIRST_STAGE_STEPS, 2 * self._n_steps)
            self._stage = self._next_stage(
                f"step {self._n_steps + 1}: {_usage(step.bits, step.budget)}",
                self._stage_end - self._n_steps,
            )
        self._n_steps += 1
        task = self._stage.subcontext(step.move)
        task.call_on_fit_task_begin(estimator=self._estimator)
        task.call_on_fit_task_end(estimator=self._estimator)

    def finish(self, state: FittedState, budget: float) -> None:
        """Report the outcome, once the estimator holds it."""
        if self._root is None:
            return
        usage = _usage(state.model.bits, budget)
        last = self._next_stage(
            f"{state.stop_reason}, step {self._n_steps}: {usage}", 1
        )
        last.call_on_fit_task_end(estimator=self._estimator)
        self._root.call_on_fit_task_end(
            estimator=self._estimator, reconstruction_attributes={}, **self._data
        )

    def _next_stage(self, name: str, n_steps: int) -> Any:
        if self._stage is not None:
            self._stage.call_on_fit_task_end(estimator=self._estimator)
        stage = self._root.subcontext(name, max_subtasks=n_steps)
        return stage.call_on_fit_task_begin(estimator=self._estimator)


def _usage(bits: int, budget: float) -> str:
    return f"{bits:,} of {budget:,.0f} bits"
