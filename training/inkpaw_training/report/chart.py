"""Charts as SVG text, drawn by matplotlib."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

Point = tuple[float, float]

PHONE_INCHES = (3.8, 2.7)  # about a phone's width, so that its text is not shrunk there
DASHES = ("-", "--", ":")
LEAST_SPAN = 0.05  # of an axis of shares, so that a constant 100% is drawn at the top of it


def line_chart(
    title: str,
    x_name: str,
    series: Mapping[str, Sequence[Point]],
    *,
    are_shares: bool = True,
    is_wide: bool = False,
    log_x: bool = False,
) -> str:
    """A series named "group, variant" takes its colour from the group and its dashes from the variant."""
    figure = Figure((8, 4) if is_wide else PHONE_INCHES, layout="constrained")
    axes = figure.subplots()
    groups = list(dict.fromkeys(name.partition(", ")[0] for name in series))
    variants = list(dict.fromkeys(name.partition(", ")[2] for name in series if ", " in name))
    for name, points in series.items():
        group, _, variant = name.partition(", ")
        dashes = DASHES[variants.index(variant) % len(DASHES)] if variant else "-"
        xs, ys = zip(*points, strict=True)
        axes.plot(xs, ys, f"C{groups.index(group)}.{dashes}", label=name, markersize=3, clip_on=False)
    axes.set(title=title, xlabel=x_name, xscale="log" if log_x else "linear")
    axes.grid(color="#ddd")
    if log_x:
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=axes.get_xlim()[1] > 2))
    if are_shares:
        top = min(1, axes.get_ylim()[1])
        lowest = min(y for points in series.values() for _, y in points)
        axes.set_ylim(max(0, min(lowest - LEAST_SPAN / 5, top - LEAST_SPAN)), top)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if is_wide:
        figure.legend(loc="outside right upper")
    elif len(series) > 1:
        axes.legend()
    return svg_of(figure, title)


def svg_of(figure: Figure, title: str) -> str:
    """With its text as text, and the same for the same figure."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": title}):
        unsaid = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", metadata={"Title": title, **unsaid})
    whole = text.getvalue()
    return whole[whole.index("<svg") :]
