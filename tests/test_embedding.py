"""Threads, processes, clusters, timeouts and start-up."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from conftest import summary

import fasteig
from fasteig import datasets


@pytest.fixture(scope="module")
def frames():
    return [datasets.cluttered_scene(0, seed, shape=(240 + 8 * seed, 320)).frame for seed in range(8)]


@pytest.fixture(scope="module")
def serial(detector, frames):
    answers = [summary(detector.detect(frame)) for frame in frames]
    assert all(answers)
    return answers


def test_one_detector_from_four_threads(model, frames, serial):
    detector = fasteig.Detector(model, threads=2)
    with ThreadPoolExecutor(4) as pool:
        assert [summary(found) for found in pool.map(detector.detect, frames * 6)] == serial * 6


def test_threads_do_not_change_the_answer_on_a_large_frame(model, other_model):
    frame = np.tile(datasets.room_scene([0, 1], 2).frame, (3, 3, 1))[1:, 3:]
    one, three = (fasteig.Detector([model, other_model], threads=n).detect(frame) for n in (1, 3))
    assert len(one) == 18
    assert summary(one) == summary(three)


def answer(detector, frame, queue):
    queue.put(summary(detector.detect(frame)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "start", [name for name in ("fork", "spawn") if name in multiprocessing.get_all_start_methods()]
)
def test_another_process_neither_hangs_nor_differs(model, other_model, frames, start):
    detector, context = fasteig.Detector([model, other_model], threads=2), multiprocessing.get_context(start)
    expected, queue = summary(detector.detect(frames[0])), context.Queue()
    child = context.Process(target=answer, args=(detector, frames[0], queue), daemon=True)
    child.start()
    assert queue.get(timeout=120) == expected
    child.join()


def test_detections_pickle(detector, frames):
    found = detector.detect(frames[0])
    assert np.array_equal(pickle.loads(pickle.dumps(found))[0].mask, found[0].mask)


@pytest.mark.parametrize("threads", [1, 3])
def test_detect_many_streams_in_order_from_a_reused_buffer(model, frames, threads):
    detector, buffer, read = fasteig.Detector(model, threads=threads), np.empty((240, 320, 3), np.uint8), []

    def camera():
        for number in range(10**9):
            read.append(number)
            buffer[...] = frames[number % 8][:240]
            yield buffer

    for number, found in zip(range(20), detector.detect_many(camera())):
        assert summary(found) == summary(detector.detect(frames[number % 8][:240]))
        assert len(read) <= number + 2 + 2 * threads


def test_detect_many_keeps_the_results_before_a_bad_frame(model, frames, serial):
    results = fasteig.Detector(model, threads=2).detect_many([*frames[:3], None])
    assert [summary(next(results)) for _ in range(3)] == serial[:3]
    with pytest.raises(TypeError, match="image array"):
        next(results)


def test_detect_many_on_executors(detector, frames, serial):
    for executor in (ThreadPoolExecutor(2), ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))):
        with executor:
            results = list(detector.detect_many(frames, executor, max_count=3))
        assert [summary(found) for found in results] == serial
        assert np.array_equal(results[5][0].mask, detector.detect(frames[5])[0].mask)


def test_detect_many_on_a_dask_cluster_sends_the_detector_once(detector, frames, serial, monkeypatch):
    distributed, pickled = pytest.importorskip("distributed"), []
    monkeypatch.setattr(
        fasteig.Detector, "__getstate__", lambda self: pickled.append(1) or self.__dict__, raising=False
    )
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert [summary(found) for found in detector.detect_many(frames, client)] == serial
        assert len(pickled) <= 2
        assert [summary(found) for found in detector.detect_many(frames, client.get_executor())] == serial


def test_timeout(detector, scene):
    frame = np.tile(scene.frame, (4, 4, 1))
    patient, hurried = detector.detect(frame, timeout=600), detector.detect(frame, timeout=0)
    assert (len(patient), patient.timed_out) == (16, False)
    assert hurried.timed_out
    assert len(hurried) < 16


def test_a_hurried_search_begins_with_the_sizes_that_cost_least(model):
    frame = datasets.compose(datasets.clutter(), [datasets.place(0, 40, (300, 240), scale=1.6)]).frame
    found = fasteig.Detector(model, (0.5, 2), threads=1).detect(frame, timeout=0)
    assert found.timed_out
    assert [item.scale for item in found] == pytest.approx([1.6], abs=0.05)


def test_warmup_leaves_the_answers_alone(model, frames, serial):
    detector = fasteig.Detector(model, angles=(0, 0))
    for shape in (frames[0].shape, (300, 300)):
        detector.warmup(shape)
    assert summary(detector.detect(frames[0])) == serial[0]
    with pytest.raises(ValueError, match="shape"):
        detector.warmup(480)


def test_detection_and_masks_need_no_numba(model, scene, tmp_path):
    model.save(tmp_path / "model.npz")
    np.save(tmp_path / "frame.npy", scene.frame)
    script = (
        "import sys, numpy, fasteig; [d] = fasteig.Detector(fasteig.load('model.npz')).detect(numpy.load('frame.npy'));"
        "assert d.mask.any() and 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 0


def test_supervision_s_trace_annotator_takes_a_tracker_s_empty_frame(detector, scene):
    supervision, tracker = pytest.importorskip("supervision"), fasteig.Tracker(detector)
    for frame, count in [(scene.frame, 1), (np.zeros_like(scene.frame), 0)]:
        found = tracker.update(frame).to_supervision()
        assert np.shape(found.tracker_id) == (count,)
        supervision.TraceAnnotator().annotate(frame.copy(), found)
