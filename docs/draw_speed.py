"""Draws images/speed.png from the table of fit times in performance.md.

Usage: python docs/draw_speed.py
"""

import math
import re
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

DOCS = Path(__file__).parent
COLORS = {"lt": "#0b6bcb", "scikit-learn-intelex": "#9aa5b1", "scikit-learn": "#f0a04b"}
# | data | `Estimator(...)` | lt's seconds | scikit-learn's ratio, and intelex's if it was timed |
ROW = re.compile(r"^\| (.+?) \| `(\w+)\(.*?\)` \| ([\d.]+) s \| ([\d.]+)×(?:, ([\d.]+)×)? \|", re.M)


def read_fit_times(page: str) -> dict[str, dict[str, float]]:
    """Each job's seconds, by library."""
    jobs = {}
    for data, estimator, seconds, *ratios in ROW.findall(page):
        peers = zip(["scikit-learn", "scikit-learn-intelex"], ratios, strict=True)
        times = {name: float(seconds) * float(ratio) for name, ratio in peers if ratio}
        jobs[f"{estimator} on {data}"] = {"lt": float(seconds), **times}
    return jobs


def draw(jobs: dict[str, dict[str, float]]) -> Figure:
    """One panel for each job, on its own scale, since the jobs differ a hundredfold."""
    n_rows = math.ceil(len(jobs) / 3)
    figure = plt.figure(figsize=(9, 0.9 * n_rows + 0.6), layout="constrained")
    for number, (job, times) in enumerate(jobs.items(), 1):
        ax = figure.add_subplot(n_rows, 3, number)
        for place, (name, color) in enumerate(COLORS.items()):
            if name in times:
                bar = ax.barh(place, times[name], color=color, label=name)
                ax.bar_label(bar, [f"{float(f'{times[name]:.2g}'):g} s"], padding=3, fontsize=9)
            else:
                ax.text(0, place, "not timed", va="center", color="0.45", fontsize=8)
        ax.set_title(job, loc="left", fontsize=10, pad=3)
        ax.set(xlim=(0, 1.25 * max(times.values())), ylim=(2.9, -0.5))
        ax.set_axis_off()
    bars, names = figure.axes[0].get_legend_handles_labels()
    title = "Time to fit the same model on two cores"
    font = {"weight": "bold"}
    options = {"ncols": 3, "frameon": False, "title_fontproperties": font, "alignment": "left"}
    figure.legend(bars, names, title=title, loc="outside upper left", **options)
    return figure


if __name__ == "__main__":
    jobs = read_fit_times((DOCS / "performance.md").read_text("utf-8"))
    draw(jobs).savefig(DOCS / "images" / "speed.png", dpi=130)
