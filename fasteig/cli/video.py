"""Reading and writing video, through PyAV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np


def video_library() -> Any:
    try:
        import av
    except ImportError as error:
        raise ImportError("video needs PyAV, from the extra [video]: pip install av") from error
    return av


class Video:
    """The frames of a video file as upright RGB arrays, decoded as they are needed."""

    def __init__(self, path: Path) -> None:
        self.path, self.av = path, video_library()
        with self._opened() as container:
            self.rate = container.streams.video[0].average_rate or 25

    def _opened(self) -> Any:
        with open(self.path, "rb"):
            pass
        try:
            container = self.av.open(str(self.path.absolute()), options={"protocol_whitelist": "file"})
        except self.av.FFmpegError as error:
            raise ValueError(f"cannot read {self.path} as a video: {error.strerror}") from error
        if not container.streams.video:
            container.close()
            raise ValueError(f"{self.path} holds no video")
        return container

    def _decoded(self) -> Iterator[Any]:
        with self._opened() as container:
            container.streams.video[0].thread_type = "AUTO"
            try:
                yield from container.decode(video=0)
            except self.av.FFmpegError as error:
                raise ValueError(f"{self.path} is damaged: {error.strerror}") from error

    def counted(self) -> int:
        """By decoding: what a file says of itself is often missing or wrong."""
        if not (count := sum(1 for _ in self._decoded())):
            raise ValueError(f"{self.path} holds no frames")
        return count

    def frames(self, wanted: set[int] | None = None) -> Iterator[tuple[int, np.ndarray]]:
        for number, frame in enumerate(self._decoded()):
            if wanted is None or number in wanted:
                yield (
                    number,
                    np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))),
                )

    def __iter__(self) -> Iterator[np.ndarray]:
        return (pixels for _, pixels in self.frames())


class VideoWriter:
    """H.264 in MP4, from uint8 RGB frames."""

    def __init__(self, path: Path, rate: Any, shape: tuple[int, ...]) -> None:
        self.av = video_library()
        self.container = self.av.open(str(path.absolute()), "w")
        height, width = (side + side % 2 for side in shape[:2])  # the codec needs even sides
        self.stream = self.container.add_stream(
            "libx264", rate, {"preset": "veryfast"}, width=width, height=height, pix_fmt="yuv420p"
        )

    def write(self, pixels: np.ndarray) -> None:
        self.container.mux(self.stream.encode(self.av.VideoFrame.from_ndarray(pixels, format="rgb24")))

    def close(self) -> None:
        self.container.mux(self.stream.encode())
        self.container.close()
