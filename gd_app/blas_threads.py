"""Limit OpenBLAS to one thread unless the user has set a thread count. Import this before numpy.

The matrices are too small to benefit from more threads. OpenBLAS threads also busy-wait for each other, so a
fit can take fifty times as long when a browser or another session occupies the other cores.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
