"""Tables in Dask partitions. This package imports Dask, so it is imported on demand."""

from .batches import empty_like, map_to_array, read_batches, split_collection
from .exchange import regroup
from .parts import Parts
from .shards import PartitionedRows
from .training import Coded, fit_batches

__all__ = [
    "Coded",
    "PartitionedRows",
    "Parts",
    "empty_like",
    "fit_batches",
    "map_to_array",
    "read_batches",
    "regroup",
    "split_collection",
]
