"""The table that a race prints: a row for each case, and the mean speed-up of each family."""

from __future__ import annotations

import statistics
from pathlib import Path


class Report:
    def __init__(self, title: str, columns: list[str]) -> None:
        self.lines: list[str] = []
        self.speedups: dict[str, list[float]] = {}
        self.has_failures = False
        self._write(f"# {title}")
        self._write(*columns)

    def add(self, cells: list[str | float], speedup: float | None = None) -> None:
        """The first cell is the family."""
        if speedup is not None:
            self.speedups.setdefault(str(cells[0]), []).append(speedup)
            cells = [*cells, f"{speedup:.2f}"]
        self._write(*cells)

    def fail(self, cells: list[str | float], why: str) -> None:
        self.has_failures = True
        self._write(*cells, "-", why)

    def finish(self, out: Path | None) -> int:
        """Returns the exit status."""
        every = [speedup for family in self.speedups.values() for speedup in family]
        for family, values in (self.speedups | {"all": every}).items() if every else ():
            mean, worst = statistics.geometric_mean(values), min(values)
            self._write(f"# {family}: geomean {mean:.2f}, worst {worst:.2f}, {len(values)} timed")
        if out:
            out.write_text("\n".join(self.lines) + "\n")
        return int(self.has_failures)

    def _write(self, *cells: str | float) -> None:
        self.lines.append("\t".join(c if isinstance(c, str) else f"{c:.1f}" for c in cells))
        print(self.lines[-1], flush=True)
