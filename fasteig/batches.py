"""Many frames through one detector, in order and in bounded memory, on threads, processes or a Dask cluster."""

import io
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .core.cache import Recent
from .core.images import checked
from .core.threads import in_order, thread_count
from .objects.detections import Detections
from .objects.model import ObjectModel
from .searcher import Searcher

PIECE = 4_000_000  # bytes of a detector in one Dask task; Dask warns of a task over 10 MB

FRAMES_AHEAD = 2  # for each worker

Options = Mapping[str, Any]  # the keyword arguments of `Detector.detect`


_received: Recent[Searcher] = Recent(4)  # in a worker process: the detectors that have been sent to it


def _detect(detector: Searcher, frame: ArrayLike, options: Options) -> Detections:
    return detector.detect(frame, **options)


def _detect_elsewhere(key: str, payload: bytes | None, frame: ArrayLike, options: Options) -> bytes | None:
    """None asks for the detector, which is so sent about once per worker and not with every frame."""
    if payload is None and key not in _received.values:
        return None
    detector = _received.get(key, lambda: pickle.loads(payload or b""))
    return _without_models(_detect(detector, frame, options), detector)


class _Sender(pickle.Pickler):
    """Results travel without their models, which the other side has."""

    models: tuple[ObjectModel, ...]

    def persistent_id(self, item: object) -> int | None:
        return self.models.index(item) if isinstance(item, ObjectModel) else None


class _Receiver(pickle.Unpickler):
    models: tuple[ObjectModel, ...]

    def persistent_load(self, number: int) -> ObjectModel:
        return self.models[number]


def _without_models(found: Detections, detector: Searcher) -> bytes:
    sender = _Sender(buffer := io.BytesIO())
    sender.models = detector.models
    sender.dump(found)
    return buffer.getvalue()


def _with_models(payload: bytes, detector: Searcher) -> Detections:
    receiver = _Receiver(io.BytesIO(payload))
    receiver.models = detector.models
    return receiver.load()


def _unpickle(pieces: list[bytes]) -> object:
    return pickle.loads(b"".join(pieces))


def _detect_on_dask(detector: Searcher, frame: ArrayLike, options: Options) -> bytes:
    return _without_models(_detect(detector, frame, options), detector)


def detect_many(
    detector: Searcher, frames: Iterable[ArrayLike], executor: Any, threads: int, options: Options
) -> Iterator[Detections]:
    if executor is None and threads == 1:
        yield from (_detect(detector, frame, options) for frame in frames)
        return
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(threads))
        submit, collect, workers = _route(detector, executor, options)
        # A camera reuses its buffer; a list holds all its frames at once.
        held = isinstance(frames, list | tuple | np.ndarray)
        copies = frames if held else (checked(frame).copy() for frame in frames)
        for job, frame in stack.enter_context(closing(in_order(copies, submit, FRAMES_AHEAD * workers))):
            yield collect(job, frame)


def _route(detector: Searcher, executor: Any, options: Options) -> tuple[Callable, Callable, int]:
    """How to submit a frame, how to get its result, and how many workers there are."""
    if not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")
    workers = getattr(executor, "_max_workers", thread_count(None))
    if isinstance(executor, ThreadPoolExecutor):
        return lambda frame: executor.submit(_detect, detector, frame, options), lambda job, _: job.result(), workers
    if hasattr(client := getattr(executor, "_client", executor), "scatter"):
        # As a task, not as scattered data: the scheduler can then make it again if the workers that hold it are lost.
        whole = pickle.dumps(detector)
        pieces = [client.submit(bytes, whole[at : at + PIECE], pure=False) for at in range(0, len(whole), PIECE)]
        remote = client.submit(_unpickle, pieces, pure=False)
        return (
            lambda frame: client.submit(_detect_on_dask, remote, frame, options, pure=False),
            lambda job, _: _with_models(job.result(), detector),
            sum(client.nthreads().values()),
        )
    key, payload, eager = uuid.uuid4().hex, pickle.dumps(detector), iter(range(workers))

    def submit(frame: ArrayLike) -> Future:
        return executor.submit(_detect_elsewhere, key, None if next(eager, None) is None else payload, frame, options)

    def collect(job: Future, frame: ArrayLike) -> Detections:
        result = job.result() or executor.submit(_detect_elsewhere, key, payload, frame, options).result()
        return _with_models(result, detector)

    return submit, collect, workers
