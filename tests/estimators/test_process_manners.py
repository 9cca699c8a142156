"""A well-behaved native library: imports, thread limits, fork, Ctrl-C and memory limits."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

from checked_fits import ROUTES
from fastpca import PCA
from fresh_python import linux_only, run_python
from matrices import decaying

THREAD_COUNT = """
def thread_count():
    (pool,) = [p for p in threadpoolctl.threadpool_info() if p["internal_api"] == "fastpca"]
    return pool["num_threads"]
"""


def test_arrays_need_nothing_but_numpy():
    loaded = run_python("""
        import sys
        import numpy as np, fastpca

        data = np.random.default_rng(0).random((30, 4))
        model = fastpca.PCA(0.9, scale=True)
        model.inverse_transform(model.fit_transform(data))
        fastpca.KernelPCA(2).fit(data).transform(data)
        fastpca.symmetric_eigen(fastpca.covariance(data))
        print(*sys.modules)
    """).split()
    heavy = {"sklearn", "scipy", "pandas", "polars", "pyarrow", "plotly", "jinja2", "tqdm"}
    assert "numpy" in loaded
    assert not heavy.intersection(loaded)


@pytest.mark.parametrize("imports", ["fastpca, threadpoolctl", "threadpoolctl, fastpca"])
def test_threadpoolctl_sees_and_limits_the_pool(imports):
    code = f"""import {imports}{THREAD_COUNT}
print(thread_count())
with threadpoolctl.threadpool_limits(1):
    print(thread_count())
print(thread_count())
"""
    assert run_python(code, OMP_NUM_THREADS="2").split() == ["2", "1", "2"]


@linux_only
@pytest.mark.parametrize(
    ("variable", "cores", "expected"),
    [
        ("1", "cores", "1"),
        (None, "cores[:1]", "1"),
        (None, "cores[:2]", "2"),
        ("x", "cores[:1]", "1"),
    ],
)
def test_the_default_thread_count(variable, cores, expected):
    code = f"""import os
cores = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, {cores})
import fastpca, threadpoolctl{THREAD_COUNT}
print(len(cores), thread_count())
"""
    available, found = run_python(code, OMP_NUM_THREADS=variable).split()
    assert int(found) == min(int(expected), int(available))


@pytest.mark.parametrize(
    ("n_jobs", "limit", "variable"), [(1, None, None), (None, 1, None), (None, None, "1")]
)
def test_one_thread_means_one_busy_core(n_jobs, limit, variable):
    code = f"""
        import time
        import numpy as np, fastpca, threadpoolctl

        data = np.random.default_rng(0).random((10_000, 500))
        with threadpoolctl.threadpool_limits({limit}):
            wall, busy = time.perf_counter(), time.process_time()
            fastpca.PCA(n_jobs={n_jobs}).fit(data).transform(data)
            print((time.process_time() - busy) / (time.perf_counter() - wall))
    """
    assert float(run_python(code, OMP_NUM_THREADS=variable, OPENBLAS_NUM_THREADS="1")) < 1.2


def test_python_threads_fit_and_transform_at_once():
    data = decaying(601, 150, 0)
    shared = PCA(5).fit(data)

    def work(job):
        model = PCA(5, svd_solver=ROUTES[job % 5], n_jobs=1 + job % 3)
        return model.fit_transform(data), shared.transform(data[job:])

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(work, range(15)))
    for job, result in enumerate(results):
        for found, expected in zip(result, work(job), strict=True):
            assert_array_equal(found, expected)


@linux_only
@pytest.mark.parametrize("parent_is_busy", [False, True])
def test_a_forked_child_can_fit(parent_is_busy):
    outcome = run_python(f"""
        import os, signal, threading
        import numpy as np, fastpca

        data = np.random.default_rng(0).random((20_000, 200))
        fit = lambda: fastpca.PCA(3).fit_transform(data)
        expected, done = fit(), threading.Event()

        def keep_fitting():
            while {parent_is_busy} and not done.is_set():
                fit()

        threading.Thread(target=keep_fitting).start()
        for _ in range(3):
            if os.fork() == 0:
                signal.alarm(15)  # A child that hangs must not outlive the test.
                os._exit(0 if np.array_equal(fit(), expected) else 1)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
        done.set()
    """)
    assert outcome.split() == ["0", "0", "0"]


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("PCA(2, svd_solver='covariance_eigh')", "endless"),
        ("PCA(2, svd_solver='gram')", "endless.T"),
        ("PCA(2, svd_solver='lanczos')", "endless"),
        ("PCA(2, svd_solver='full')", "endless[:6_000]"),
        ("KernelPCA(2)", "endless[:8_000]"),
    ],
)
def test_ctrl_c_stops_a_fit_and_leaves_the_model(model, data):
    # The signal comes from a Python thread, which runs only if the fit releases the GIL.
    code = f"""
        import signal, threading
        import numpy as np
        from fastpca import PCA, KernelPCA

        rng = np.random.default_rng(0)
        # Overlapping rows: minutes of work in a few megabytes.
        endless = np.lib.stride_tricks.sliding_window_view(rng.random(2_000_000), 4_000)
        small = rng.random((20, 3))
        model = {model}.fit(small)
        before = model.transform(small)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            model.fit({data})
        except KeyboardInterrupt:
            print(np.array_equal(model.transform(small), before))
            print(np.array_equal(model.fit(small).transform(small), before))
    """
    assert run_python(code, timeout=30, OMP_NUM_THREADS="2").split() == ["True", "True"]


@linux_only
@pytest.mark.parametrize(
    "job",
    [
        "fastpca.PCA(svd_solver='covariance_eigh').fit(long.T)",
        "fastpca.PCA(svd_solver='gram').fit(long)",
        "fastpca.PCA(svd_solver='full').fit(vast)",
        "fastpca.PCA().fit(vast.T)",
        "fastpca.KernelPCA(2).fit(long)",
        "fastpca.covariance(long.T)",
        "fastpca.center(vast)",
    ],
)
def test_a_job_too_large_for_memory_says_what_it_needs(job):
    message = run_python(f"""
        import resource
        from pathlib import Path
        import numpy as np, fastpca

        rng = np.random.default_rng(0)
        long = rng.random((25_000, 20))
        vast = np.lib.stride_tricks.sliding_window_view(rng.random(1_000_000), 400)
        expected = fastpca.PCA(2).fit_transform(long)
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30, in_use + 2**30))
        try:
            {job}
        except MemoryError as error:
            print(error)
        assert np.array_equal(fastpca.PCA(2).fit_transform(long), expected)
    """)
    assert re.search(r"\d ?([MG]i?B|bytes)", message)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_transform_under_a_tight_cap_is_refused():
    message = run_python("""if True:
        import resource, numpy as np, fastpca
        from pathlib import Path
        wide = np.random.default_rng(0).random((10, 3_000_000), dtype="f4")
        model = fastpca.PCA(2, n_jobs=1).fit(wide)
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 30_000_000, in_use + 30_000_000))
        try:
            model.transform(wide)
        except MemoryError as error:
            print(error)
    """)
    assert "MB" in message
