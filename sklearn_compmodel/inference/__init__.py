"""Sums over a network's variables, by position and without labels.

A sum is exact where that is cheap. `queries` eliminates variables for one question,
where the number of Python calls decides the time. `elimination` does so for many rows
at once, through `gaps`, `schedule` and `sweep`, where the number of cells decides it.

Any other sum is estimated from weighted `particles`, which `guides` steer. `weighing`
turns them into the answer to a query, and `estimates` into answers for rows. `rows`
sends each row one way or the other.
"""
