"""Results as a table, JSON Lines, CSV or COCO JSON. Each frame's are written at once, so a cut-off file is valid."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

from .main import printable

FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".json": "coco"}
DETECTION_COLUMNS = (
    "file",
    "frame",
    "track_id",
    "name",
    "score",
    "x0",
    "y0",
    "x1",
    "y1",
    "x",
    "y",
    "pose",
    "view",
    "angle",
    "scale",
    "visible_fraction",
    "in_frame_fraction",
)
REGION_COLUMNS = ("file", "frame", "name", "x0", "y0", "x1", "y1", "area")


class Findings(NamedTuple):
    """What was found in one frame; `coco` gives the same as annotations, from the image's id and the categories."""

    records: list[dict[str, Any]]
    coco: Callable[[int, dict[str, int]], list[dict[str, Any]]]


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat = record | dict(zip(("x0", "y0", "x1", "y1"), record["box"])) | dict(zip("xy", record.get("center", ())))
    if isinstance(flat.get("pose"), list):
        flat["pose"] = " ".join(f"{value:.2f}" for value in flat["pose"])
    return flat


def _as_text(value: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and (value.lstrip()[:1] in tuple("=+-@") or value[:1] in tuple("\t\r")):
        return f"'{value}"
    return round(value, 4) if isinstance(value, float) else value


class Results:
    def __init__(self, file: IO[str], style: str, columns: tuple[str, ...], names: list[str]) -> None:
        self.file, self.style, self.columns = file, style, columns
        self.categories = {name: number for number, name in enumerate(names, 1)}
        self.images: list[dict[str, Any]] = []
        self.count, self.name_width = 0, max(len(name) for name in [*names, "name"])
        if style == "coco":
            self._emit('{"annotations": [')
        elif style == "csv":
            self._emit(",".join(columns) + "\n")
        elif style == "table":
            self.columns = (*(c for c in columns[2:] if c not in ("x", "y", "view", "in_frame_fraction")), "file")
            self._emit(
                self._line({column: column.removesuffix("_fraction").removesuffix("_id") for column in self.columns})
            )

    def _emit(self, text: str) -> None:
        self.file.write(text)
        self.file.flush()

    def _line(self, row: dict[str, Any]) -> str:
        def cell(column: str) -> str:
            value = row.get(column)
            if column in ("name", "file"):
                return printable(str(value)).ljust(self.name_width)
            digits = 2 if column in ("score", "scale", "visible_fraction") else 1
            return ("-" if value is None else f"{value:.{digits}f}" if isinstance(value, float) else str(value)).rjust(
                7
            )

        return " ".join(map(cell, self.columns)).rstrip() + "\n"

    def add(self, path: Path, frame: int | None, shape: tuple[int, ...], findings: Findings) -> None:
        """`frame` is the number within a video."""
        rows = [{"file": str(path), "frame": frame} | record for record in findings.records]
        if self.style == "jsonl":
            text = "".join(json.dumps(row) + "\n" for row in rows)
        elif self.style == "csv":
            buffer = io.StringIO()
            csv.writer(buffer).writerows([_as_text(_flat(row).get(column)) for column in self.columns] for row in rows)
            text = buffer.getvalue().replace("\r\n", "\n")
        elif self.style == "table":
            where = {"file": str(path) + ("" if frame is None else f", frame {frame}")}
            text = "".join(self._line(_flat(row) | where) for row in rows) or self._line({"name": "-"} | where)
        else:
            self.images.append(
                {"id": len(self.images) + 1, "file_name": str(path), "width": shape[1], "height": shape[0]}
                | ({} if frame is None else {"frame": frame})
            )
            annotations = enumerate(findings.coco(len(self.images), self.categories), self.count + 1)
            text = "".join("," * (n > 1) + "\n" + json.dumps({"id": n} | annotation) for n, annotation in annotations)
        self.count += len(rows)
        self._emit(text)

    def close(self) -> None:
        if self.style == "coco":
            categories = [{"id": number, "name": name} for name, number in self.categories.items()]
            self._emit("\n], " + json.dumps({"images": self.images, "categories": categories, "info": {}})[1:] + "\n")
