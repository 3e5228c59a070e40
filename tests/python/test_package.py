"""The package as a whole: what it imports, holds and prints, and how it shares a process."""

import shutil
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest

import triops


def python(*arguments):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def script(*parts):
    return python("-c", "\n".join(map(textwrap.dedent, parts)))


def test_it_imports_no_library_that_the_caller_has_not():
    script("""
        import sys, triops
        triops.backends(), triops.synchronize()
        assert not {"numpy", "torch", "jax", "cupy"} & set(sys.modules)
        import numpy
        triops.lt(numpy.ones(1), 2)
        assert not {"torch", "jax", "cupy", "ml_dtypes"} & set(sys.modules)
    """)


OURS = "import triops, numpy; assert triops.count_nonzero(numpy.ones(1 << 22)) == 1 << 22"
THEIRS = "import torch; assert torch.ones(1 << 22).sum() == 1 << 22"


@pytest.mark.parametrize("imports", [(OURS, THEIRS), (THEIRS, OURS)], ids=["first", "second"])
def test_it_shares_pytorchs_threads_whichever_comes_first(imports):
    # The idle threads of a second OpenMP runtime would spin on the cores that the first needs.
    script(
        *imports,
        """
        import re
        x = torch.randn(1 << 22)
        assert triops.masked_select(x, x > 0).equal(x[x > 0])
        runtimes = set(re.findall(r"\\S*/lib[gi]?omp[^/\\s]*", open("/proc/self/maps").read()))
        assert len(runtimes) == 1, runtimes
        torch.set_num_threads(3)
        assert "3 threads" in triops.backends()[0].devices[0]
    """,
    )


def test_a_pytorch_without_exchange_functions_works_through_capsules():
    script("""
        import torch, triops
        torch.Tensor.__dlpack_c_exchange_api__ = None
        x = torch.arange(6.0, requires_grad=True).view(2, 3).T
        with torch.no_grad():
            assert triops.masked_select(x, triops.lt(x, 4)).tolist() == [0, 3, 1, 2]
            assert not triops.zero(x, out=x).any()
    """)


def test_a_large_solver_prints_nothing_beside_pytorchs_openmp():
    printed = script("""
        import os, torch, triops
        os.dup2(1, 2)
        torch.set_num_threads(2)
        assert triops.linalg.cholesky(4 * torch.eye(600)).equal(2 * torch.eye(600))
    """)
    assert printed == ""


def test_a_forked_child_can_call():
    script(
        OURS,
        """
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(triops.count_nonzero, [numpy.ones(1 << 22)]) == 1 << 22
    """,
    )


def test_other_threads_run_during_a_call():
    x, stop, seen = np.zeros(1 << 22), threading.Event(), []

    def watch():
        while not stop.is_set():
            time.sleep(1e-4)
            seen.append(None)

    # With so long an interval, this thread loses the GIL only by giving it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    (watcher := threading.Thread(target=watch)).start()
    try:
        seen.clear()
        for _ in range(1000):
            triops.fill(x, 1, out=x)
            if seen:
                break
        assert seen
    finally:
        stop.set()
        sys.setswitchinterval(interval)
        watcher.join()


def test_threads_may_call_at_once():
    def work(size):
        x = np.arange(size)
        results[size] = all(
            (triops.masked_select(x, x % 7 == i % 7) == x[i % 7 :: 7]).all() for i in range(200)
        )

    results = {}
    threads = [threading.Thread(target=work, args=[5000 + i]) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(results.values()) == [True] * 4


def test_it_prints_its_backends():
    printed = python("-m", "triops")
    cpu = triops.backends()[0]
    assert f"cpu: {len(cpu.operators)} of" in printed and "device 0: CPU" in printed
    assert "masked_fill" in printed and "masked_fill" in cpu.operators


def test_it_needs_no_fmt_highway_or_sleef_of_the_system():
    script(
        OURS,
        """
        import os, re
        loaded = set(re.findall(r"\\S*/lib(?:fmt|hwy|SLEEF|sleef|triops)[^/\\s]*", open("/proc/self/maps").read()))
        home = os.path.realpath(triops.__path__[0])
        assert loaded and all(path.startswith(home) for path in loaded), loaded
    """,
    )


def test_a_spare_openmp_runtime_stands_in_for_one_that_does_not_load(tmp_path):
    lib = shutil.copytree(triops.__path__[0], tmp_path / "triops") / "lib"
    [spare] = (lib / "libtriops_cpu.spare").iterdir()
    (lib / spare.name).touch()  # The loader finds this first.
    script(f"""
        import sys
        sys.path.insert(0, {str(tmp_path)!r})
        import numpy, triops
        assert triops.count_nonzero(numpy.ones(1 << 22)) == 1 << 22
        assert {str(spare.resolve())!r} in open("/proc/self/maps").read()
    """)


def test_determinism_is_a_setting():
    assert triops.is_deterministic()
    triops.set_deterministic(False)
    try:
        assert not triops.is_deterministic() and triops.count_nonzero(np.ones(3)) == 3
    finally:
        triops.set_deterministic(True)


def test_a_type_checker_knows_the_operators(tmp_path):
    pytest.importorskip("mypy")
    program = """
        import triops
        class Mine: ...
        reveal_type(triops.take(Mine(), Mine()))
        reveal_type(triops.where(Mine()))
        reveal_type(triops.median(Mine(), 0).indices)
        reveal_type(triops.backends()[0].name)
        triops.index_select(Mine(), "0", Mine())  # type: ignore[arg-type]
    """
    printed = python(
        "-m",
        "mypy",
        "--strict",
        "--config-file=",
        f"--cache-dir={tmp_path}",
        "-c",
        textwrap.dedent(program),
    )
    revealed = [line.split('"')[1].replace("builtins.", "") for line in printed.splitlines()[:-1]]
    assert revealed == ["__main__.Mine", "tuple[__main__.Mine, ...]", "__main__.Mine", "str"]
