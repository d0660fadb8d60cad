"""Line charts as SVG text."""

import math
from collections.abc import Mapping, Sequence
from html import escape

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")  # Okabe and Ito's
DASHES = ("", "7 4", "2 3")
_LEFT, _TOP, _WIDTH, _HEIGHT = 60, 34, 400, 240


def line_chart(
    title: str,
    x_name: str,
    series: Mapping[str, Sequence[tuple[float, float]]],
    log_x: bool = False,
    percent: bool = True,
) -> str:
    """A series named "group, variant" takes its colour from the group and its dashes from the variant."""
    scale = math.log if log_x else float
    xs, ys = (sorted({point[axis] for points in series.values() for point in points}) for axis in (0, 1))
    low, span = ys[0], ys[-1] - ys[0] or 0.01

    def across(x: float) -> float:
        return round(_LEFT + _WIDTH * (scale(x) - scale(xs[0])) / (scale(xs[-1]) - scale(xs[0]) or 1), 1)

    def down(y: float) -> float:
        return round(_TOP + _HEIGHT * (1 - (y - low) / span), 1)

    parts = ['<rect width="100%" height="100%" fill="#fff"/>', _text(_LEFT, 18, title, "start", 15)]
    for y in (low + span * step / 4 for step in range(5)):
        parts.append(f'<path d="M{_LEFT} {down(y)}h{_WIDTH}" stroke="#ddd"/>')
        parts.append(_text(_LEFT - 6, down(y) + 4, f"{y:.1%}" if percent else f"{y:.3g}", "end"))
    ticks = xs if len(xs) <= 7 else [xs[0] + (xs[-1] - xs[0]) * step / 4 for step in range(5)]
    parts += [_text(across(x), _TOP + _HEIGHT + 18, f"{x:,.0f}" if xs[-1] > 1 else f"{x:.2f}") for x in ticks]
    parts.append(_text(_LEFT + _WIDTH / 2, _TOP + _HEIGHT + 38, x_name))
    groups, variants = (
        [*dict.fromkeys(filter(None, (name.partition(", ")[side] for name in series)))] for side in (0, 2)
    )
    for row, (name, points) in enumerate(series.items()):
        group, _, variant = name.partition(", ")
        colour = COLOURS[groups.index(group) % len(COLOURS)]
        dashes = DASHES[variants.index(variant) % len(DASHES)] if variant else ""
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        parts.append(f'<polyline points="{" ".join(f"{across(x)},{down(y)}" for x, y in points)}" {pen}/>')
        parts += [f'<circle cx="{across(x)}" cy="{down(y)}" r="2" fill="{colour}"/>' for x, y in points]
        parts.append(f'<path d="M{_LEFT + _WIDTH + 20} {_TOP + 20 * row}h26" {pen}/>')
        parts.append(_text(_LEFT + _WIDTH + 52, _TOP + 20 * row + 4, name, "start"))
    head = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 320" font-family="sans-serif" role="img">'
    )
    return "\n".join([head, f"<title>{escape(title)}</title>", *parts, "</svg>\n"])


def _text(x: float, y: float, words: str, anchor: str = "middle", size: int = 12) -> str:
    return (
        f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}" fill="#222">{escape(words)}</text>'
    )
