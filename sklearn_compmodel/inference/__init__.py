"""Exact inference on tables of probabilities, by position and without labels.

There are two engines, since their costs differ. `queries` answers one question, where
the number of Python calls decides the time. `rows` sums the gaps of many rows out at
once, through `gaps`, `schedule` and `sweep`, where the number of cells decides it.
"""
