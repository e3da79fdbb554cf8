import os
import time

import numpy as np
import pytest

from hepad import HepadError
from hepad.core.parallel import processes, seeds, threads, worker_count


def test_results_keep_the_order_of_the_items():
    def slow_first(item):
        time.sleep(0.05 * (item == 0))
        return item

    with threads(3) as mapper:
        assert list(mapper(slow_first, range(40))) == list(range(40))


def test_items_are_taken_lazily():
    items = iter(range(1000))
    with threads(2) as mapper:
        next(mapper(abs, items))
    assert next(items) < 20


def test_a_dead_worker_is_an_error_and_no_hang():
    with pytest.raises(HepadError, match="worker process died"), processes(2) as mapper:
        list(mapper(os._exit, [1, 1, 1]))


def test_more_seeds_keep_the_first_and_leave_the_global_generator_alone():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    assert seeds(7, 5)[:3] == seeds(7, 3) != seeds(8, 3)
    assert len({*seeds(None, 50), *seeds(None, 50)}) > 98
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_zero_jobs_are_refused():
    with pytest.raises(HepadError, match="jobs is 0"):
        worker_count(0)
