from collections import Counter

import numpy as np
import pytest

from sklearn_compmodel.partitioned import (
    PartitionedRows,
    Parts,
    exchange,
    regroup,
)
from sklearn_compmodel.rows import LocalRows, count_tables
from sklearn_compmodel.rows.records import Records

SIZES = (2, 3, 4, 5)


def draw(n_parts):
    rng = np.random.default_rng(n_parts)
    codes = rng.integers(SIZES, size=(400, 4)).astype(np.int8)
    weights = rng.integers(1, 2**33, len(codes))
    rows = np.split(np.arange(len(codes)), np.sort(rng.integers(400, size=n_parts - 1)))
    return codes, weights, Parts.of(Records.of(codes[at], weights[at]) for at in rows)


@pytest.mark.parametrize("n_parts", [1, 2, 3, 4, 7, 10, 29])
def test_each_record_ends_in_one_part_with_all_its_weight(monkeypatch, n_parts):
    monkeypatch.setattr(exchange, "_FAN_OUT", 3)
    codes, weights, parts = draw(n_parts)
    expected = Counter()
    for record, weight in zip(codes.tolist(), weights.tolist(), strict=True):
        expected[tuple(record)] += weight
    shards = regroup(parts).compute()
    found = [
        (tuple(record), weight)
        for shard in shards
        for record, weight in zip(shard.codes.tolist(), shard.weights, strict=True)
    ]
    assert sorted(found) == sorted(expected.items())
    assert n_parts <= len(shards) < 2 * n_parts


def test_the_exchange_takes_far_fewer_tasks_than_pairs_of_parts():
    assert len(regroup(Parts.of([None] * 1000)).graph) < 1000**2 / 10


def test_small_parts_are_joined(monkeypatch):
    monkeypatch.setattr(exchange, "SHARD_CELLS", 800)
    codes, _, parts = draw(10)
    assert len(regroup(parts, codes.size)) == 2


def split_in_two(block):
    codes = np.vstack([block.codes, np.zeros_like(block.codes)])
    return codes, np.concatenate([3 * block.weights, block.weights])


@pytest.mark.parametrize("unit", [1, 4096])
def test_rows_agree_with_those_in_memory(unit):
    codes, weights, parts = draw(7)
    ours = PartitionedRows(parts, codes.size, SIZES, unit)
    local = LocalRows(codes, SIZES, weights, unit)
    np.testing.assert_equal(ours.multiplicities(), local.multiplicities())
    changed = [rows.transform(split_in_two, scale=4) for rows in (ours, local)]
    tables = [(0, 3), (2, 1, 0)]
    for a, b in [(ours, local), changed]:
        assert (a.weight, a.unit) == (b.weight, b.unit)
        np.testing.assert_equal(count_tables(a, tables), count_tables(b, tables))
