"""Tables in Dask partitions. This package imports Dask, so it is imported on demand."""

from .batches import Batch, empty_like, read_batches, split_collection
from .fitting import Coded, fit_batches
from .parts import Parts
from .records import Records, regroup
from .rows import PartitionedRows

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
