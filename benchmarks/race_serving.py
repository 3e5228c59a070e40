"""Times the operators for language models on a GPU, beside the recorded times of their rivals.

    python race_serving.py --only 'sample|rms' --out times.tsv

Times are taken as in race.py, and compare with the rivals' only on an H100. The tests check results.
"""

from __future__ import annotations

import argparse
import csv
import functools
import re
from pathlib import Path

import torch
from race import describe, microseconds
from report import Report
from serving import CASES

import triops

RIVALS = Path(__file__).parent / "results" / "targets_serving_h100.tsv"


def time_of(case: str) -> float:
    name, size = case.rsplit(".", 1)
    torch.manual_seed(0)
    with torch.device("cuda"):
        op, args, kwargs = CASES[name](int(size))
    return microseconds([functools.partial(getattr(triops, op), *args, **kwargs)], "cuda")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="a regular expression over family/case")
    parser.add_argument("--out", type=Path, help="also write the rows to this file")
    options = parser.parse_args()
    copied = ["family", "case", "target_us", "rival_us", "rival"]
    report = Report(describe("cuda"), [*copied, "ours_us", "speedup"])
    lines = [line for line in RIVALS.read_text().splitlines() if not line.startswith("#")]
    for row in csv.DictReader(lines, delimiter="\t"):
        if re.search(options.only, f"{row['family']}/{row['case']}"):
            ours = time_of(row["case"])
            report.add([*map(row.__getitem__, copied), ours], float(row["rival_us"]) / ours)
    report.finish(options.out)


if __name__ == "__main__":
    main()
