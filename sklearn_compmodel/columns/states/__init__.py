"""Choose the states of a column: its bins, single values and pool."""
