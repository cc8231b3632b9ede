"""A comparison as one HTML page that needs nothing else. Every name goes through `escape`."""

import base64
import io
from html import escape
from importlib.resources import files
from itertools import cycle
from string import Template

import numpy as np
from PIL import Image

from policies.comparison.heat import HEAT_COLOURS, HEAT_TOP
from policies.comparison.results import Comparison
from policies.comparison.runs import RunResult
from policies.comparison.table import columns_of, remarks_on
from sim.layout import HOUR_SECONDS, Floats

__all__ = ["render_report"]

POLICY_COLOURS = ("#3b78b0", "#e08a1e", "#4a9a5b", "#9a5fb0", "#c2493d", "#7a7a7a")


def render_report(comparison: Comparison) -> str:
    scenario = comparison.scenario
    page = Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    return page.substitute(
        subject=escape(scenario.get("trace") or scenario["tasks"]),
        notes=_list(
            [*comparison.notes, f"Means over {len(scenario['seeds'])} seeds, the same for every policy."]
        ),
        sizing=_sizing(comparison),
        table=_table(comparison),
        remarks=_list(remarks_on(comparison)),
        meanings="".join(
            f"<dt>{escape(c.title)}</dt><dd>{escape(c.meaning)}</dd>" for c in columns_of(comparison)
        ),
        seed=scenario["seeds"][0],
        scale=_image(np.linspace(0, HEAT_TOP, 260, dtype=np.float32)[None], "The colour scale"),
        maps="".join(_figure(name, runs[0]) for name, runs in comparison.runs.items()),
    )


def _list(items: list[str]) -> str:
    return "".join(f"<li>{escape(item)}</li>" for item in items)


def _table(comparison: Comparison) -> str:
    columns = columns_of(comparison)
    head = "".join(f'<th scope="col">{escape(column.title)}</th>' for column in columns)
    rows = ""
    for name in comparison.runs:
        cells = "".join(f"<td>{escape(column.cell(name))}</td>" for column in columns)
        rows += f'<tr><th scope="row">{escape(name)}</th>{cells}</tr>'
    return f'<table><thead><tr><th scope="col">policy</th>{head}</tr></thead><tbody>{rows}</tbody></table>'


def _sizing(comparison: Comparison) -> str:
    needed = comparison.nodes_needed
    if needed is None:
        return ""
    longest = max(nodes or needed.most for nodes in needed.nodes.values())
    bars = "".join(
        f'<span>{escape(name)}</span><span><i style="width:{85 * (nodes or needed.most) / longest:.1f}%"></i>'
        f"{needed.text(name)}</span>"
        for name, nodes in needed.nodes.items()
    )
    return f'<h2>Nodes needed for the same unserved CPU</h2><div class="bars">{bars}</div>'


def _figure(name: str, run: RunResult) -> str:
    if run.heat is None:
        return ""
    unit, seconds = ("h", HOUR_SECONDS) if run.seconds >= 4 * HOUR_SECONDS else ("min", 60)
    axis = "".join(f"<span>{run.seconds * part / 4 / seconds:.3g} {unit}</span>" for part in range(5))
    return (
        f"<figure><figcaption>{escape(name)}</figcaption>{_image(run.heat, f'CPU demand by node under {name}')}"
        f'<div class="axis">{axis}</div>{_timeline(run)}</figure>'
    )


def _timeline(run: RunResult) -> str:
    if not run.switches:
        return ""
    colours = dict(zip(sorted({switch.policy for switch in run.switches}), cycle(POLICY_COLOURS)))
    spans = "".join(
        f'<i style="left:{100 * switch.at_seconds / run.seconds:.2f}%;background:{colours[switch.policy]}" '
        f'title="{switch.at_seconds:.0f} s: {escape(str(switch))}"></i>'
        for switch in run.switches
    )
    key = "".join(
        f'<span><b style="background:{colour}"></b>{escape(name)}</span>' for name, colour in colours.items()
    )
    return f'<div class="timeline" aria-label="The policy in force">{spans}</div><div class="key">{key}</div>'


def _image(shares: Floats, description: str) -> str:
    content = io.BytesIO()
    Image.fromarray(HEAT_COLOURS(np.ma.masked_invalid(shares / HEAT_TOP), bytes=True)).save(content, "PNG")
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">'
