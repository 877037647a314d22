"""Draw what the `occlusion` suite printed: python run.py occlusion ... | python plot_occlusion.py OUT.svg"""

import json
import sys

from matplotlib.figure import Figure

figure = Figure(figsize=(6, 3.6), layout="constrained")
axes = figure.subplots()
for row in map(json.loads, sys.stdin):
    points = sorted((int(key.removeprefix("correct_")), 100 * value) for key, value in row.items() if "correct_" in key)
    axes.plot(*zip(*points), marker="o", label=row["method"])
axes.set(xlabel="share of the object hidden, %", ylabel="right in place and pose, %", xlim=(0, 80), ylim=(0, 102))
axes.grid(alpha=0.3)
axes.legend()
figure.savefig(sys.argv[1], metadata={"Date": None})
