"""The learning curve as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

from policies.training.trainer import Epoch


def draw_curve(curve: list[Epoch], path: Path) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    epochs = range(1, len(curve) + 1)
    axes.plot(epochs, [point.loss for point in curve], label="training days")
    axes.plot(epochs, [point.held_out_loss for point in curve], label="held-out days")
    starts = [epoch + 0.5 for epoch in epochs[:-1] if curve[epoch].round != curve[epoch - 1].round]
    for start in starts:
        label = "new episodes, by the network's own decisions" if start == starts[0] else None
        axes.axvline(start, color="grey", linestyle=":", label=label)
    axes.set(xlabel="epoch", ylabel="error against the cost in hindsight", ylim=(0, None))
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)
