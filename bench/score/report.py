"""How the fitted score does on the folds that it left out."""

from pathlib import Path

import numpy as np
from networks import Examples

FAMILIES = {
    "turntable and rendered objects": (
        "clutter",
        "heavy",
        "absent",
        "conditions",
        "copies",
        "relit",
        "small",
        "spin",
        "borders",
        "bystanders",
        "boards",
        "vessels",
        "turned",
        "conveyors",
    ),
    "kitchens and meshes": (
        "kitchen",
        "kitchen-absent",
        "kitchen-varied",
        "kitchen-grey",
        "kitchen-pairs",
        "lmo",
        "lmo-photographs",
    ),
    "screens and drawings": ("screens", "crops", "glyphs", "drawings", "silhouettes"),
    "others of a kind": ("kind",),
}
BINS = np.array([0, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.001])


def table(stages: dict[str, Examples], frames: np.ndarray) -> str:
    """By kind of job: the objects that reach each stage and are reported, and what is reported falsely, at 0.5."""
    lines = [f"{'kind':16}frames  peak second refined verified recall precision false/frame mispose | per frame"]
    outcomes = stages["outcomes"]
    for kind in dict.fromkeys(frames["kind"]):
        own = frames["kind"] == kind
        owed, rows = max(frames["owed"][own].sum(), 1), outcomes.where(own[outcomes.frames])
        each = [
            stages[name].where(own[stages[name].frames]) for name in ("first_look", "second_look", "working", "final")
        ]
        reached = " ".join(f"{len(set(e.objects[e.labels > 0])) / owed:6.3f}" for e in each)
        shown = rows.where(rows.features[:, 0] >= 0.5)
        right, wrong = (shown.labels == 1).sum(), (shown.labels == 0).sum()
        lines.append(
            f"{kind:16}{own.sum():5} {reached}   {right / owed:6.3f} {right / max(right + wrong, 1):8.3f} "
            f"{wrong / own.sum():10.3f} {(shown.features[:, 1] > 10).sum() / owed:9.3f}  | "
            + " ".join(f"{len(e.labels) / own.sum():5.1f}" for e in each[1:])
        )
    return "\n".join(lines)


def draw_reliability(outcomes: Examples, frames: np.ndarray, path: Path) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(4.8, 4.4), layout="constrained").add_subplot(xlabel="score", ylabel="fraction that is right")
    axes.plot([0, 1], [0, 1], "k:", linewidth=1)
    for title, kinds in FAMILIES.items():
        rows = outcomes.where(np.isin(frames["kind"], kinds)[outcomes.frames] & (outcomes.labels >= 0))
        scores, bins = rows.features[:, 0], np.digitize(rows.features[:, 0], BINS)
        points = [(scores[bins == n].mean(), rows.labels[bins == n].mean()) for n in np.unique(bins)]
        axes.plot(*zip(*points), "o-", label=f"{title} ({len(scores):,})")
    axes.legend()
    axes.figure.savefig(path, metadata={"Date": None})
