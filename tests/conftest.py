"""Settings that keep the suite quick. They are made before NumPy is imported."""

import gc
import os

# Each worker has a core, and NumPy's own threads would only spin while they waited for one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# SymPy and the collected tests are millions of objects, which Python would keep searching.
gc.set_threshold(200_000)
