import multiprocessing
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from support import optional_module

from hepad import HepadError
from hepad.core.parallel import map_on_workers, processes, seeds, threads, worker_count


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


@pytest.mark.slow
def test_a_script_needs_no_guard_and_can_send_its_own_class(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os\n"
        "from hepad.core.parallel import processes\n"
        "class Scaled:\n"
        "    def __call__(self, x): return 3 * x, os.getpid()\n"
        "with processes(2) as mapper:\n"
        "    values, workers = zip(*mapper(Scaled(), range(9)))\n"
        "print(*values, os.getpid() in workers)\n"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("0 3 6 9 12 15 18 21 24 False\n", "")


@pytest.mark.slow
def test_an_error_in_a_worker_is_raised_as_it_is_and_ends_the_others():
    def fail_or_sleep(item):
        return time.sleep(600) if item else 1 / item

    with pytest.raises(ZeroDivisionError), processes(2) as mapper:
        list(mapper(fail_or_sleep, range(4)))
    assert not multiprocessing.active_children()


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_dask_worker_with_other_source_is_refused(monkeypatch):
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with optional_module("distributed").LocalCluster(**options) as cluster:
        address = cluster.scheduler_address
        assert list(map_on_workers(abs, [-1, -2], jobs=1, scheduler=address)) == [1, 2]
        monkeypatch.setattr("hepad.core.parallel.source_digest", lambda: "other")  # in this process only
        with pytest.raises(HepadError, match="a Dask worker has another hepad"):
            list(map_on_workers(abs, [-1], jobs=1, scheduler=address))
