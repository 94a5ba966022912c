"""Draws the comparison with the peers as bars, in SVG."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from engines import SUBJECT

_LEFT, _BAR_LENGTH, _RIGHT, _TOP, _ROW, _GAP = 200, 420, 80, 44, 17, 12
_OURS, _THEIRS = "#1b7f5c", "#9aa3ab"


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    SubElement(parent, tag, named).text = text


def draw(milliseconds: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Takes the step time of each engine on each workload. The slowest fills the width."""
    width = _LEFT + _BAR_LENGTH + _RIGHT
    height = _TOP + sum(_ROW * len(times) + _GAP for times in milliseconds.values())
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "font-family": "sans-serif", "font-size": "12"}
    _add(svg, "rect", width=width, height=height, fill="white")
    title = "Time of a step: shorter is better. Each workload has its own scale."
    _add(svg, "text", title, x=10, y=22, font_size=14)

    top = _TOP
    for workload, times in milliseconds.items():
        _add(svg, "text", workload, x=10, y=top + 11, font_weight="bold")
        for engine, time in times.items():
            length = round(_BAR_LENGTH * time / max(times.values()), 1)
            colour = _OURS if engine == SUBJECT else _THEIRS
            _add(svg, "text", engine, x=_LEFT - 6, y=top + 11, text_anchor="end")
            _add(svg, "rect", x=_LEFT, y=top, width=length, height=_ROW - 3, fill=colour)
            _add(svg, "text", f"{time:.3g} ms", x=round(_LEFT + length + 5, 1), y=top + 11)
            top += _ROW
        top += _GAP
    indent(svg)
    ElementTree(svg).write(path, encoding="unicode")
