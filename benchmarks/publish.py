"""Writes the table of docs/performance.md and draws docs/speed.svg, from the files in results/.

python race.py --module triops --device cuda --out results/h100.tsv
python race.py --module triops --device cpu --out results/cpu.tsv
python publish.py
"""

from __future__ import annotations

import csv
import math
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"


@dataclass
class Row:
    family: str
    name: str
    ours: float
    target: float
    eager: float
    best_peer: float
    cpu: float
    cpu_eager: float

    def __str__(self) -> str:
        ours = f"**{self.ours:.1f}**" if self.ours > self.target else f"{self.ours:.1f}"
        cells = [f"`{self.name}`", ours, f"{self.target:.0f}", f"{self.eager:.1f}"]
        cells += [f"{peer / self.ours:.2f}" for peer in (self.eager, self.best_peer)]
        cells += [f"{self.cpu:.0f}", f"{self.cpu_eager / self.cpu:.2f}"]
        return f"| {' | '.join(cells)} |"


def read(name: str) -> dict[str, dict[str, str]]:
    lines = (HERE / "results" / name).read_text().splitlines()
    table = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {row["workload"]: row for row in table}


def load() -> list[Row]:
    cpu, targets = read("cpu.tsv"), read("targets_h100.tsv")
    rows = []
    for name, gpu in read("h100.tsv").items():
        peers = (gpu["torch_us"], targets[name]["compiled_us"], targets[name]["jax_us"])
        best = min(float(time) for time in peers if time != "-")
        times = (gpu["ours_us"], targets[name]["target_us"], gpu["torch_us"], str(best))
        times_on_cpu = (cpu[name]["ours_us"], cpu[name]["torch_us"])
        rows.append(Row(gpu["family"], name, *map(float, times + times_on_cpu)))
    return rows


def by_family(rows: list[Row]) -> dict[str, list[Row]]:
    return {row.family: [r for r in rows if r.family == row.family] for row in rows}


def summary(label: str, rows: list[Row]) -> str:
    columns = zip(
        *((r.eager / r.ours, r.best_peer / r.ours, r.cpu_eager / r.cpu) for r in rows), strict=True
    )
    cells = (f"{statistics.geometric_mean(ratios):.2f} | {min(ratios):.2f}" for ratios in columns)
    return f"| {label} | {' | '.join(cells)} |"


def tables(rows: list[Row]) -> str:
    lines = [
        "| speed-up | H100 over eager | worst | over the best peer | worst | CPU | worst |",
        "|---|--:|--:|--:|--:|--:|--:|",
        summary(f"**all {len(rows)}**", rows),
        *(summary(family, members) for family, members in by_family(rows).items()),
        "",
        "| workload | H100, µs | target | eager | over eager | over best | CPU, µs | over eager |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    return "\n".join([*lines, *map(str, rows)])


def chart(rows: list[Row]) -> str:
    """An SVG with a column for each family, and a dot for each speed-up on a logarithmic axis."""
    width, height, left, bottom, decade = 720, 326, 70, 300, 72
    families = by_family(rows)
    column = (width - left) / len(families)

    def y_of(ratio: float) -> float:
        return round(bottom - decade * math.log10(ratio / 0.4), 1)

    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        '     font-family="sans-serif" font-size="12" text-anchor="middle">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<path d="M{left} 4V{bottom}H{width}M{left} {y_of(1)}H{width}" fill="none" stroke="black"/>',
        '<text transform="translate(14 150) rotate(-90)">times as fast as PyTorch eager</text>',
        f'<text x="{left + 12}" y="20" text-anchor="start">each dot is a workload</text>',
    ]
    for ratio in (1, 10, 100, 1000):
        lines.append(f'<path d="M{left} {y_of(ratio)}h-5" stroke="black"/>')
        lines.append(
            f'<text x="{left - 8}" y="{y_of(ratio) + 4}" text-anchor="end">{ratio}×</text>'
        )
    middles = {family: round(left + (i + 0.5) * column) for i, family in enumerate(families)}
    lines += [f'<text x="{x}" y="{bottom + 18}">{family}</text>' for family, x in middles.items()]
    for label, color, shift, label_y, ratios in (
        ("H100", "#2a7f3f", -9, 38, [r.eager / r.ours for r in rows]),
        ("2 CPU cores", "#3566b0", 9, 56, [r.cpu_eager / r.cpu for r in rows]),
    ):
        lines.append(f'<g fill="{color}">')
        lines.append(f'<text x="{left + 12}" y="{label_y}" text-anchor="start">● {label}</text>')
        for row, speedup in zip(rows, ratios, strict=True):
            x = middles[row.family] + shift
            lines.append(f'<circle cx="{x}" cy="{y_of(speedup)}" r="4.5" opacity="0.6"/>')
        lines.append("</g>")
    return "\n".join([*lines, "</svg>", ""])


def main() -> None:
    rows = load()
    page = DOCS / "performance.md"
    marked = re.compile(r"(?<=<!-- publish.py -->\n).*(?=\n<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(tables(rows), page.read_text()))
    (DOCS / "speed.svg").write_text(chart(rows))


if __name__ == "__main__":
    main()
