"""The pieces of a self-contained HTML page. Any plain string that goes in is escaped."""

import base64
import html
import io
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from matplotlib.figure import Figure

from ism_tracker.io.images import encode_image
from ism_tracker.types.arrays import Array, Image

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d232a; background: #fff;
       max-width: 1180px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { border-bottom: 1px solid #d5dae0; margin-top: 2em }
p { max-width: 75ch }
nav a { margin-right: 1.2em }
pre { white-space: pre-wrap; background: #f3f5f7; padding: 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: .25em .9em; border-bottom: 1px solid #e3e7eb; text-align: right }
th:first-child, td:first-child { text-align: left }
summary { cursor: pointer; margin: .8em 0 }
img { max-width: 100%; display: block }
figure { margin: 0; width: min-content; max-width: 100% }
figure img { max-width: min(90vw, 1180px) }
figcaption { font-size: 12px; color: #4c5661 }
.gallery { display: flex; flex-wrap: wrap; gap: 12px; margin: 1em 0 }
"""


class Markup(str):
    """Text that is HTML already."""


def tag(name: str, /, *children: object, **attributes: str) -> Markup:
    """An element. A trailing underscore is dropped from an attribute's name."""
    given = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    inner = "".join(c if isinstance(c, Markup) else html.escape(str(c)) for c in children)
    return Markup(f"<{name}{given}>" + ("" if name in ("img", "meta") else f"{inner}</{name}>"))


def page(title: str, sections: Sequence[tuple[str, Iterable[Markup]]]) -> str:
    """A whole document from headings and their contents. It can fetch and run nothing."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width"),
        tag("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        tag("title", title),
        tag("style", Markup(_STYLE)),
    )
    links = (tag("a", heading, href=f"#s{index}") for index, (heading, _) in enumerate(sections))
    parts = (
        tag("section", tag("h2", heading), *contents, id=f"s{index}")
        for index, (heading, contents) in enumerate(sections)
    )
    body = tag("body", tag("h1", title), tag("nav", *links), *parts)
    # A file's name may hold bytes that are no characters.
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n".encode(
        errors="replace"
    ).decode()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    """A table with one row of headings."""
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", *(tag("th", cell) for cell in header)), *lines)


def figure(image: Image, caption: str, width: int | None = None) -> Markup:
    """A picture over its caption, scaled to a width in pixels if one is given."""
    if width:
        height = max(round(len(image) * width / image.shape[1]), 1)
        how = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_CUBIC
        image = cv2.resize(image, (width, height), interpolation=how)
    return _embedded("jpeg", encode_image(image, ".jpg"), caption)


def histogram(values: Array, bins: Array, axis: str, counted: str, caption: str) -> Markup:
    """Counts on a logarithmic scale."""
    chart, buffer = Figure(figsize=(3.7, 2.6), dpi=100, constrained_layout=True), io.BytesIO()
    axes = chart.subplots()
    axes.hist(np.clip(values, bins[0], bins[-1]), bins.tolist(), color="#3b6ea5", rwidth=0.9)
    axes.set(xlabel=axis, ylabel=counted, yscale="symlog")
    chart.savefig(buffer, format="png", metadata={"Software": None})
    return _embedded("png", buffer.getvalue(), caption)


def gallery(figures: Sequence[Markup], shown: int = 1000) -> Markup:
    """Figures in rows. Those beyond the first `shown` are folded away."""
    first, rest = (
        tag("div", *part, class_="gallery") for part in (figures[:shown], figures[shown:])
    )
    if len(figures) <= shown:
        return first
    return tag("div", first, tag("details", tag("summary", f"{len(figures) - shown} more"), rest))


def _embedded(kind: str, data: bytes, caption: str) -> Markup:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return tag("figure", tag("img", src=source, alt=caption), tag("figcaption", caption))
