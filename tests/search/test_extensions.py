import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_compmodel.rows import Indicators, LocalRows, StateCounts, count_states
from sklearn_compmodel.search.structure.extensions import Extensions

SIZES = (2, 3, 4, 5, 1)
CODES = np.random.default_rng(0).integers(0, SIZES, (300, 5), np.int8)
FAMILIES = st.lists(
    st.lists(st.integers(0, 4), min_size=1, max_size=4, unique=True).map(tuple),
    min_size=1,
    max_size=4,
)


class CountedRows(LocalRows):
    n_rounds = 0

    def total(self, task, *args):
        self.n_rounds += 1
        return super().total(task, *args)


def setting():
    """Return rows, their extensions, and three different sets of indicators."""
    rows = CountedRows(CODES, SIZES)
    state_counts = count_states(rows)
    pairs = [
        (variable, state)
        for variable, counts in enumerate(state_counts)
        for state in range(len(counts))
        if state != counts.argmax()
    ]
    choices = [Indicators(*np.transpose(p)) for p in (pairs, pairs[::-1], pairs[2:9])]
    return rows, Extensions(rows, StateCounts(state_counts)), choices


def table_of(family, weights=1):
    table = np.zeros([SIZES[v] for v in family], dtype=np.int64)
    np.add.at(table, tuple(CODES[:, family].T), weights)
    return table


@given(st.lists(st.tuples(FAMILIES, st.integers(0, 2), st.integers(0, 10)), max_size=6))
def test_counts_do_not_depend_on_what_was_asked_before(rounds):
    _, extensions, choices = setting()
    for families, choice, n_columns in rounds:
        columns = choices[choice]
        n_columns = min(n_columns, len(columns))
        tables, counts = extensions.count(families, columns, n_columns)
        subsets = [1, *(CODES[:, columns.variables] == columns.states).T[:n_columns]]
        expected = [
            np.concatenate([table_of(f, subset) for f in families], axis=None)
            for subset in subsets
        ]
        assert_array_equal(counts.T, expected)
        grown = [(*f[:-1], v, f[-1]) for f in families for v in range(5) if v not in f]
        tables += extensions.tables(grown)
        for family, table in zip(families + grown, tables, strict=True):
            assert_array_equal(table, table_of(family), strict=True)


def test_a_reversal_a_removal_and_an_addition_read_no_rows():
    rows, extensions, (columns, reordered, _) = setting()
    extensions.count([(0, 1, 2)], columns, len(columns))
    n_rounds = rows.n_rounds
    extensions.count([(0, 2, 1), (0, 2)], reordered, len(reordered))
    extensions.tables([(0, 3, 2)])
    assert rows.n_rounds == n_rounds
