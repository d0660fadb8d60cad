"""Results, as a Markdown table and a chart."""

from typing import NamedTuple

from matplotlib.figure import Figure

from inkpaw_training.report.chart import svg_of

SERVERS = ("mosec", "FastAPI", "KServe")
HEAD = "| Work | Against | inkpaw | Other | Ratio | Goal |\n|---|---|--:|--:|--:|--:|"


class Row(NamedTuple):
    work: str
    against: str
    unit: str
    ours: float
    theirs: float
    goal: float | None

    @property
    def ratio(self):
        """Above 1 is in inkpaw's favour."""
        return self.theirs / self.ours if self.unit in ("ms", "s", "MiB") else self.ours / self.theirs

    def __str__(self):
        ours, theirs = (
            f"{value:,.0f}" if value >= 100 else f"{value:.4g}" if self.unit == "%" else f"{value:.3g}"
            for value in (self.ours, self.theirs)
        )
        goal = "" if self.goal is None else f"{self.goal:g}" + ("" if self.ratio >= self.goal else ", missed")
        return f"| {self.work} | {self.against} | {ours} {self.unit} | {theirs} | {self.ratio:.2f} | {goal} |"


def chart(rows):
    """A bar for each comparison with another server."""
    rows = [row for row in rows if row.against.startswith(SERVERS)][::-1]
    figure = Figure((8, 0.8 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([f"{row.work}, against {row.against}" for row in rows], [row.ratio for row in rows])
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="#222", linestyle="--")
    axes.margins(x=0.1)
    axes.set_xlabel("inkpaw's speed as a multiple of the other's")
    return svg_of(figure, "inkpaw against other servers")
