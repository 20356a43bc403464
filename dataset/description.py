"""The part of a card that is made from the data."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import jinja2
from msgspec.structs import asdict

from .schema import COLUMNS
from .summary import Summary

_CREDITS = {
    r"sir[ _-]?[2²]|solid.?object|postcard|wildscene": "SIR², by Wan, Shi, Duan, Tan and Kot: "
    "*Benchmarking Single-Image Reflection Removal Algorithms*, ICCV 2017",
    r"berkeley|real(20|89|90)": "the Berkeley set, by Zhang, Ng and Chen: "
    "*Single Image Reflection Separation with Perceptual Losses*, CVPR 2018",
    r"ceilnet|real45": "the CEILNet set, by Fan, Yang, Hua, Chen and Wipf: *A Generic Deep "
    "Architecture for Single Image Reflection Removal and Image Smoothing*, ICCV 2017",
}


def describe(summary: Summary, title: str, licence: object, configs: Iterable[str]) -> str:
    sources = [source for source in summary.counts.get("sources", ()) if source != "capture"]
    makers = [source for source in sources if source.startswith("synth ")]
    return _template().render(
        **asdict(summary),
        title=title,
        licence=licence,
        configs=configs,
        credits={source: _authors(source) for source in sources if source not in makers},
        makers=makers,
        columns=COLUMNS,
    )


def as_text(value: object) -> str:
    """Spell out whatever Markdown, HTML or a table would act on."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&#~$:@]|\b_|_\b", lambda match: f"&#{ord(match[0])};", text)


def _authors(source: str) -> str | None:
    return next((by for name, by in _CREDITS.items() if re.search(name, source.lower())), None)


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["text"] = as_text
    environment.filters["code"] = lambda value: re.sub(r"[^\w ./:,()-]+", " ", str(value)).strip()
    return environment.get_template("card.md.jinja")
