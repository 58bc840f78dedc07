"""The README's chart: each library's seconds for one tree."""

from matplotlib.figure import Figure

OURS, THEIRS = "#c8551b", "#8e99a4"


def draw(seconds, title, path):
    """`seconds` maps each panel's name to the libraries' times."""
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    figure.suptitle(title, fontsize=11)
    for axes, (panel, times) in zip(figure.subplots(1, len(seconds)), seconds.items(), strict=True):
        names = sorted(times, key=times.get, reverse=True)
        colours = [OURS if name == "oxcart" else THEIRS for name in names]
        bars = axes.barh(names, [times[name] for name in names], color=colours)
        axes.bar_label(bars, fmt=lambda time: f"{time:.{2 if time < 10 else 0}f} s", padding=3)
        axes.set_title(panel, fontsize=10, loc="left")
        axes.set_xticks([])
        axes.margins(x=0.15)
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)
