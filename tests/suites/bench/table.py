# SPDX-License-Identifier: GPL-2.0
"""The figures as one table in reStructuredText, with the cards side by side."""

from collections.abc import Sequence

from .figures import DRIVERS, Figure

TITLES = {
    "datapath": "Instructions",
    "datapath-mean": "Instructions",
    "mmio": "MMIO accesses",
    "locks": "Lock acquisitions",
    "fences": "sfence, lfence and mfence",
    "allocations": "Allocations",
    "job": "A job's instructions",
    "job-mean": "A job's instructions",
    "job-commands": "A job's firmware commands",
    "job-mmio": "A job's MMIO accesses",
    "ipoib": "IPoIB, by CPU work alone",
    "commands": "Firmware commands",
    "memory": "Host memory in KiB",
    "registration": "Registering 1 GiB of huge pages",
    "scale": "Instructions to create and destroy",
    "scale-growth": "Instructions to create and destroy",
    "repeatability": "Repeats of instruction counts, %",
}
# What reStructuredText needs in a first column that has nothing to say.
BLANK = "\\"
LARGE = 1000


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= LARGE else f"{round(value, 2):g}"


def card_cells(figure: Figure | None) -> list[str]:
    if figure is None:
        return [""] * 4
    spreads = [it for it in map(figure.spread_of, DRIVERS) if it is not None]
    return [
        *(number(figure.value(driver)) for driver in DRIVERS),
        "" if figure.ratio is None else f"{figure.ratio:.3f}",
        "/".join(f"{spread:.2f}" for spread in spreads),
    ]


def verdict(figures: Sequence[Figure]) -> str:
    missed = [figure.card for figure in figures if figure.met is False]
    if missed:
        return "NO" if len(missed) == len(figures) else f"NO: {', '.join(missed)}"
    return "yes" if any(figure.met for figure in figures) else ""


def is_equal(figures: Sequence[Figure]) -> bool:
    """Whether a row says nothing but that the drivers do the same."""
    return all(it.value("c") == it.value("rs") and it.met is not False for it in figures)


def render(figures: Sequence[Figure]) -> str:
    cards = list(dict.fromkeys(figure.card for figure in figures))
    measures: dict[tuple[str, str], list[Figure]] = {}
    for figure in sorted(figures, key=lambda it: list(TITLES).index(it.group)):
        measures.setdefault((figure.group, figure.name), []).append(figure)

    equal = [key for key, alike in measures.items() if is_equal(alike)]
    for key in equal:
        del measures[key]

    heads = [cell for card in cards for cell in (f"{card} C", "ours", "ratio", "spread %")]
    rows, title = [[BLANK, *heads, "target", "met"]], None
    for (group, name), alike in measures.items():
        if title != TITLES[group]:
            title = TITLES[group]
            rows.append([f"**{title}**", *[""] * (len(rows[0]) - 1)])
        target = next((figure.target.text for figure in alike if figure.target), "")
        by_card = {figure.card: figure for figure in alike}
        cells = [cell for card in cards for cell in card_cells(by_card.get(card))]
        rows.append([name, *cells, target, verdict(alike)])

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = ["<", *">" * len(heads), "<", "<"]
    rule = " ".join("=" * width for width in widths)
    head, *body = (" ".join(map("{:{}{}}".format, row, aligns, widths)).rstrip() for row in rows)
    rest = ["", f"The drivers are equal in {len(equal)} more rows, which bench.json has."]
    return "\n".join([rule, head, rule, *body, rule, *(rest if equal else [])])
