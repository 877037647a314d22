"""Going through images and videos: in order, several at once, past bad files, and stopping cleanly."""

import errno
import time
from argparse import Namespace
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from fasteig.core.threads import in_order
from fasteig.io.files import is_video
from fasteig.io.video import video_library

from .inputs import Source, files_in, frames_of, without_own_outputs
from .messages import SKIPPED, progress, tell, tell_skipped
from .outputs import Outputs, Picture, PictureWriter
from .results import Findings, Results
from .signals import uninterrupted

FRAMES_AHEAD = 2  # for each thread
NAME_ERRORS = (errno.ENAMETOOLONG, errno.EISDIR, errno.EILSEQ, errno.EINVAL)  # one picture's fault, not the disk's


class Outcome(NamedTuple):
    findings: Findings
    pictures: list[Picture]
    warning: str = ""  # why the results are not to be trusted


Result = TypeVar("Result")
Work = Callable[[Source, np.ndarray], Outcome]


class Job(NamedTuple):
    """What a command does with each frame, and the form of what it writes."""

    work: Work
    threads: int
    models: list[Path]
    names: list[str]  # of the categories
    columns: tuple[str, ...]
    mask_kinds: str  # a pattern for the kinds of picture that --masks gets
    restored_kinds: str  # and that --restore gets


def _expanded(inputs: list[Path]) -> tuple[list[Path], list[tuple[Path, Exception]]]:
    """The files, and the folders that gave none. If there are no files at all, that is an error."""
    files, failures = list[Path](), list[tuple[Path, Exception]]()
    for path in inputs:
        try:
            files += files_in(path) if path.is_dir() else [path]
        except (ValueError, OSError) as error:
            failures.append((path, error))
    if not files:
        raise failures[0][1]
    return files, failures


def _submit(pool: ThreadPoolExecutor, work: Callable[[Source], Result], source: Source) -> Future[Result]:
    with uninterrupted():
        return pool.submit(work, source)


def run(options: Namespace, job: Job) -> int:
    """Do `job` on every frame of the inputs. Returns the exit code."""
    kinds = [(options.annotate, "annotated"), (options.masks, job.mask_kinds), (options.restore, job.restored_kinds)]
    kinds = [(folder, pattern) for folder, pattern in kinds if folder]
    files, failures = _expanded(options.inputs)
    files = without_own_outputs(files, (folder for folder, _ in kinds))
    if all(map(is_video, files)):
        video_library()
    outputs, reported = Outputs([*files, *job.models]), set[tuple[Path, str]]()
    results = Results(options.output and outputs.named(options.output), options.format, job.columns, job.names)
    pictures = PictureWriter(outputs, kinds)

    def skip(path: Path, error: Exception) -> None:
        if (path, str(error)) not in reported:  # the frames of a video tend to fail alike
            reported.add((path, str(error)))
            tell_skipped(path, error)

    def attempt(source: Source) -> tuple[tuple[int, ...], Outcome]:
        pixels = source.read()
        start, outcome = time.perf_counter(), job.work(source, pixels)
        return pixels.shape, outcome._replace(findings=outcome.findings._replace(seconds=time.perf_counter() - start))

    def record(source: Source, shape: tuple[int, ...], outcome: Outcome) -> None:
        results.add(source.path, source.frame, shape, outcome.findings)
        if outcome.warning and (source.path, outcome.warning) not in reported:
            reported.add((source.path, outcome.warning))
            tell(
                f"{source.path}{'' if source.frame is None else f', first at frame {source.frame}'}: {outcome.warning}"
            )
        try:
            pictures.add(source, outcome.pictures)
        except OSError as error:
            if error.errno not in NAME_ERRORS:
                raise
            skip(source.path, error)
        except ValueError as error:
            skip(source.path, error)

    for failure in failures:
        skip(*failure)
    sources: Iterable[Source] = (source for number, path in enumerate(files) for source in frames_of(path, number))
    with (
        ThreadPoolExecutor(job.threads) as pool,
        closing(in_order(sources, partial(_submit, pool, attempt), FRAMES_AHEAD * job.threads)) as done,
    ):
        try:
            for future, source in progress(done, None if any(map(is_video, files)) else len(files), "frame"):
                with uninterrupted():
                    if isinstance(error := future.exception(), Exception):
                        skip(source.path, error)
                    else:
                        record(source, *future.result())
        finally:
            with uninterrupted(), closing(pictures):
                results.close()
    if options.output and not results.frames:
        tell(f"no frame gave results, so {options.output} was not written")
    return SKIPPED if reported else 0
