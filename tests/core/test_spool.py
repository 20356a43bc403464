import tracemalloc
from contextlib import closing

import numpy as np

from unglass.core.parallel import parallel_map
from unglass.core.spool import Spool

ROW = np.dtype((np.uint8, 1000))


def rows(number):
    return np.full((number % 300, 1000), number % 251, np.uint8)


def test_threads_get_back_what_they_added_and_memory_holds_little_of_it():
    tracemalloc.start()
    with closing(Spool(ROW)) as spool:
        places = list(parallel_map(lambda number: spool.add(rows(number)), range(900), 4))
        for number, found in enumerate(parallel_map(spool.__getitem__, places, 4)):
            assert np.array_equal(found, rows(number))
        total, peak = sum(found.nbytes for found in spool), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (total, sorted(places)) == (3 * 1000 * sum(range(300)), [*range(900)])
    assert peak < total / 3
