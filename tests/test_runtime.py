import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cflib
from cflib.runtime import sources
from cflib.runtime.files import atomic_path
from cflib.runtime.memory import require_memory
from cflib.runtime.parallel import OutOfTime, balanced_spans, run, threads, time_limit

FIT = """
import sys, numpy as np, cflib
rng = np.random.default_rng(0)
ratings = cflib.Ratings.from_arrays(*rng.integers(0, 40, (3, 900)))
print(*cflib.SVD(20, 0.001, epochs=9).fit(ratings).recommend([1, 2])["score"])
assert not {"matplotlib", "dask", "IPython"} & set(sys.modules)
"""


def scores_in_a_new_process(**variables):
    command, environment = [sys.executable, "-c", FIT], os.environ | variables
    output = subprocess.check_output(command, env=environment, encoding="utf-8")
    return np.array(output.split(), float)


def test_a_generic_cpu_and_an_unusable_cache_give_the_same_model(tmp_path):
    (tmp_path / "file").touch()
    generic = scores_in_a_new_process(NUMBA_CPU_NAME="generic", CFLIB_CACHE=str(tmp_path / "file"))
    assert len(generic) == 20
    np.testing.assert_allclose(generic, scores_in_a_new_process(), rtol=1e-4)


def test_a_digest_follows_imports_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_ROOT", tmp_path)
    (tmp_path / "cflib").mkdir()
    texts = {
        "a": "from cflib import (\n b,\n)",
        "b": "import cflib\nlazy from cflib.c import x",
        "__init__": "lazy from cflib.d import y",
        "c": "x = 1",
        "d": "",
    }

    def digest(**edits):
        for name, text in (texts | edits).items():
            (tmp_path / "cflib" / f"{name}.py").write_text(text, encoding="utf-8")
        try:
            return sources.source_digest("cflib.a")
        finally:
            sources.source_digest.cache_clear()
            sources._source.cache_clear()

    sources._source.cache_clear()
    assert digest() == digest(d="y = 2") != digest(c="x = 2")


def test_tasks_run_side_by_side_and_return_in_order():
    meeting = threading.Barrier(3, timeout=60)

    def task(number):
        meeting.wait()
        return run(pow, [(number, 2), (number, 3)])

    with threads(3):
        assert run(task, [(2,), (3,), (4,)]) == [[4, 8], [9, 27], [16, 64]]


def test_a_task_waits_for_its_predecessors_and_for_no_others():
    third_ran, finished = threading.Event(), []

    def task(number):
        if number == 0:
            assert third_ran.wait(60)
        finished.append(number)
        third_ran.set()

    with threads(3):
        run(task, [(0,), (1,), (2,)], after=[[], [0], []])
    assert finished == [2, 0, 1]


def test_a_failure_frees_the_tasks_that_wait_for_it():
    third_began = threading.Event()

    def task(number):
        if number == 0:
            assert third_began.wait(60)
            raise KeyboardInterrupt
        third_began.set()

    with threads(3), pytest.raises(KeyboardInterrupt):
        run(task, [(0,), (1,), (2,)], after=[[], [0], []])


def test_a_failure_and_a_time_limit_reach_the_caller(ratings):
    with threads(2), pytest.raises(ZeroDivisionError):
        run(divmod, [(1, 1), (1, 0), (1, 1)])
    with time_limit(-1), pytest.raises(OutOfTime):
        cflib.SVD().fit(ratings)


def test_several_python_threads_can_fit_at_once(ratings):
    with ThreadPoolExecutor(4) as pool:
        fits = pool.map(
            lambda _: cflib.SVD(epochs=5).fit(ratings).user_vectors_.tobytes(), range(8)
        )
        assert len(set(fits)) == 1


def test_balanced_spans_cover_every_row():
    assert balanced_spans(np.array([0, 0, 10, 11, 12, 12]), 4) == [(0, 2), (2, 5)]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a") as scratch:
        scratch.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_job_too_large_is_refused_with_its_estimate():
    with pytest.raises(ValueError, match=r"1,000,000\.0 GB.*Try less"):
        require_memory(1e15, "This", "Try less.")


LAYERS = ["runtime", "data", "metrics", "search", "models", "tuning", "study", "report", "cli"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    files = (Path(cflib.__file__).parent / layer).rglob("*.py")
    text = "\n".join(file.read_text("utf-8") for file in files)
    imported = set(re.findall(r"^\s*(?:from|import) cflib\.(\w+)", text, re.MULTILINE))
    assert imported, "the pattern finds no imports"
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])
