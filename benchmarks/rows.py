"""Results, as a Markdown table and a chart."""

from html import escape
from typing import NamedTuple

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
    rows = [row for row in rows if row.against.startswith(("mosec", "FastAPI"))]
    left, height = 330, 26 * len(rows) + 50
    unit = 320 / max([2, *(row.ratio for row in rows)])
    parts = [f'<rect width="700" height="{height}" fill="#fff"/>']
    for index, row in enumerate(rows):
        y, width = 14 + 26 * index, round(unit * row.ratio)
        title = escape(f"{row.work}, against {row.against}")
        parts.append(f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{title}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{width}" height="19" fill="#7b7be0"/>')
        parts.append(f'<text x="{left + width + 6}" y="{y + 14}">{row.ratio:.1f}x</text>')
    parts.append(f'<path d="M{left + unit:.0f} 8V{height - 30}" stroke="#222" stroke-dasharray="3"/>')
    parts.append(
        f'<text x="{left + unit:.0f}" y="{height - 14}" text-anchor="middle">the other server</text>'
    )
    size = f'viewBox="0 0 700 {height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
