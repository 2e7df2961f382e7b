import os
from unittest.mock import patch

import pytest
from distributed import Client

from sklearn_compmodel.partitioned import exchange
from tests.partitioned.samples import local_cluster


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """Keep partitions apart, which tables this small would otherwise not be."""
    monkeypatch.setattr(exchange, "SHARD_CELLS", 1)


@pytest.fixture(scope="module")
def client():
    # A cluster leaves its workers' settings in this process's environment.
    with patch.dict(os.environ), local_cluster() as cluster, Client(cluster) as client:
        yield client
