import os
import platform
import subprocess
import sys

import pytest

from sklearn_compmodel.partitioned import heap

COUNT_PAGE_FAULTS = """
import resource, runpy, sys
import numpy as np

reused_memory = runpy.run_path(sys.argv[1])["reused_memory"]
for n_cells in (0, 10**6):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    with reused_memory(n_cells):
        for _ in range(100):
            np.ones(3 * 2**17)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="a setting of glibc")
def test_work_arrays_reuse_their_pages_under_dasks_setting():
    output = subprocess.check_output(
        [sys.executable, "-c", COUNT_PAGE_FAULTS, heap.__file__],
        env={**os.environ, "MALLOC_TRIM_THRESHOLD_": "65536"},
    )
    without, within = map(int, output.split())
    assert within < without / 5
