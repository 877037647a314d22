"""pytest-benchmark timings: each kernel beside its twin, each operation and command, and `detect` beside LINE-2D."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from recording import KERNELS, recording
from timings import workloads
from timings.workloads import SIZES

import fasteig
from fasteig.core.backends import Backend
from fasteig.kernels.templates import Bound

sys.path.append(str(Path(__file__).parent / "suites"))


@pytest.fixture(scope="module")
def calls():
    """Arguments from real work, so that the timings are of the sizes that matter."""
    small, names = (
        SIZES["small"],
        ("detect_and_restore", "detect_float", "detect_as_published", "parse", "train_background"),
    )
    prepared = [workloads.OPERATIONS[name](small) for name in names]
    detector = fasteig.Detector(workloads.model(small), threads=1)
    panning, watcher = workloads.empty(small, pan=40), fasteig.BackgroundTracker()
    prepared.append(partial(fasteig.train_background(panning).separate, panning[3]))
    prepared.append(lambda: [watcher.update(frame) for frame in [*panning] * 3])
    for call in prepared:  # Numba cannot compile against a kernel that is being watched
        call()
    with recording() as record:
        for call in prepared:
            call()
        fasteig.Detector(workloads.model(small), threads=1)
        detector.detect(workloads.frame(small) // 4)
        detector.detect(np.hstack([workloads.views(small).images[n, :, 28:100] for n in (0, 9, 18)]))
        workloads.OPERATIONS["detect_mesh"](small)
        twins = [workloads.model(small), replace(workloads.model(small), name="twin")]
        fasteig.Detector(twins, threads=1).detect(workloads.frame(small))
        fasteig.match_templates(workloads.frame(small)[:120, :160], workloads.views(small).images[:4, ::4, ::4])
    return record.longest


@pytest.mark.parametrize("backend", ["compiled", "reference"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel(benchmark, calls, kernel, backend):
    family, name = kernel.split(".")
    benchmark.group = kernel
    first, *rest = calls[kernel][1]
    if isinstance(first, Bound):  # each back end binds the templates in its own way
        first = Backend.named(backend).templates.bind(*first.__reduce__()[1])
    benchmark(getattr(getattr(Backend.named(backend), family), name), first, *rest)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("operation", workloads.OPERATIONS)
def test_operation(benchmark, operation, size):
    benchmark.group = f"operations, {size}"
    benchmark(workloads.OPERATIONS[operation](SIZES[size]))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("command", [*workloads.COMMANDS, "cold-start"])
def test_process(benchmark, command, size):
    benchmark.group = f"processes, {size}"
    benchmark.pedantic(workloads.python(SIZES[size], *workloads.process(command)), rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("method", ["fasteig", "line2d"])
def test_detect_beside_line2d(benchmark, method):
    from data import Views
    from methods import DETECTORS, Search

    find = DETECTORS[method]([Views(*workloads.views(SIZES["small"]))], Search((0.9, 1.1)))
    benchmark.group = "detect beside LINE-2D"
    benchmark(find, workloads.frame(SIZES["small"]))
