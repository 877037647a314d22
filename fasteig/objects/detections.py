"""The sequence of detections that a search returns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import numpy as np

from fasteig.io import export
from fasteig.io.drawing import chips, png

from .results import Detection

MOST_LINES, MOST_CHIPS = 10, 24  # detections in a repr, and in a notebook's picture


class Detections(Sequence[Detection]):
    """The detections in one frame, best first.

    Attributes
    ----------
    timed_out : bool
        Whether `timeout` cut the search short, so that objects may be missing.
    shape : tuple of int
        The frame's (height, width).

    Examples
    --------
    >>> from fasteig import Detector, datasets, train
    >>> views = datasets.object_views(0)
    >>> robot = train(views.images, views.poses, views.masks, name="robot")
    >>> found = Detector(robot).detect(datasets.cluttered_scene(0).frame)
    >>> [record["name"] for record in found.to_records()]
    ['robot']
    """

    def __init__(
        self, items: Iterable[Detection], shape: tuple[int, int], names: Sequence[str], timed_out: bool = False
    ):
        self._items, self.shape, self._names, self.timed_out = tuple(items), shape, names, timed_out

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Detection]:
        return iter(self._items)

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice) -> "Detections": ...
    def __getitem__(self, index: int | slice) -> "Detection | Detections":
        if isinstance(index, slice):
            return Detections(self._items[index], self.shape, self._names, self.timed_out)
        return self._items[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        lines = [f"\n    {item!r}," for item in self._items[:MOST_LINES]]
        more = f"\n    ... {len(self) - MOST_LINES} more" * (len(self) > MOST_LINES)
        return f"Detections([{''.join(lines)}{more}{chr(10) * bool(lines)}]{', timed_out=True' * self.timed_out})"

    def _repr_png_(self) -> bytes | None:
        return png(chips(self[:MOST_CHIPS])) if self else None

    def to_records(self) -> list[dict[str, Any]]:
        """A dict of plain values per detection, ready for JSON or a pandas DataFrame."""
        return [export.record(item) for item in self]

    def to_coco(self, image_id: int = 1, category_ids: dict[str, int] | None = None) -> list[dict[str, Any]]:
        """COCO results with compressed RLE masks of the visible parts. Categories count the models from 1."""
        ids = {name: number for number, name in enumerate(self._names, 1)} if category_ids is None else category_ids
        return [export.coco_result(item, image_id, ids) for item in self]

    def to_supervision(self) -> Any:
        """A `supervision.Detections`; class ids count the models from 0."""
        result = export.to_supervision(self, list(self._names))
        if not self:  # it may be a tracker's, and annotators of tracks refuse a frame without identities
            result.tracker_id = np.empty(0, int)
        return result
