"""Python loads this in the processes that tests start, which have this folder on their path.

TensorFlow's modules are very many lasting objects. Searching them for garbage, as they load and
again on leaving, would cost each such process two seconds.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
