"""Tables in Dask partitions. This package imports Dask, so it is imported on demand."""

from .batches import Batch, empty_like, read_batches, split_collection
from .exchange import Records, regroup
from .parts import Parts
from .shards import PartitionedRows
from .training import Coded, fit_batches

__all__ = [
    "Batch",
    "Coded",
    "PartitionedRows",
    "Parts",
    "Records",
    "empty_like",
    "fit_batches",
    "read_batches",
    "regroup",
    "split_collection",
]
