#!/usr/bin/env python3
"""Plants small bugs in the engines, one at a time, and fails if their tests pass with one of them.

It edits the sources and restores them. Arguments limit it to the files whose paths hold one of them.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# A file under src, the suites that must find the bug, some text, and what takes its place.
BUGS = [
    ("core/dispatch/signature.cc", "Plan", "&& a_shape[d] > 1", "&& a_shape[d] > 2"),
    ("ops/linalg/solve.cc", "Solve", "false, {upper, !upper}", "false, {!upper, upper}"),
    ("cpu/matmul/matmul.cc", "Matmul", "tile.data.beta = one_;", ""),
    ("cpu/mask/compactor.cc", "Mask", "std::min(length, limit - next)", "length"),
    ("cpu/index/bounds.cc", "Index", "most < size", "most <= size"),
    ("cpu/elementwise/worker.cc", "Large", "if (to != held_end_) FlushHeld();", ""),
    ("cpu/reduce/reducer.cc", "Reduction", "split + CeilDiv(left, 2)", "split + left / 2"),
    (
        "cpu/scan/scanner.cc",
        "ExponentRange",
        "if (pass != Pass::kResume) carries.Reset",
        "if (pass == Pass::kWhole) carries.Reset",
    ),
    (
        "cpu/scatter/privatized.cc",
        "Scatter",
        "chunk = 1; chunk < chunks_",
        "chunk = 2; chunk < chunks_",
    ),
    ("cpu/linalg/small_matrices.cc", "Small", "first_index < index", "first_index > index"),
    ("cpu/select/mode.cc", "CpuSortSelect", "b.key < a.key", "b.key > a.key"),
    (
        "cpu/subscript/linearizer.cc",
        "Subscript",
        "most < static_cast<std::uint64_t>(term.size)",
        "most <= static_cast<std::uint64_t>(term.size)",
    ),
    (
        "cpu/ragged/repeater.cc",
        "RepeatInterleave",
        "stop + kGroup > end",
        "stop + kGroup / 2 > end",
    ),
    ("cpu/sets/slice_sorter.cc", "Unique", "a.index < b.index", "a.index > b.index"),
    ("cpu/search/binary_search.cc", "Searchsorted", " && count <= staged_count_", ""),
    ("cpu/select/quantiles.cc", "Quantile", "place.weight > 0 ?", "place.weight >= 0.5 ?"),
    ("cpu/normalize/norm.cc", "LayerNorm", " - moments.offset;", ";"),
    ("cpu/random/categorical.cc", "Multinomial", "std::fill_n(scaled + length, kGroup, 0);", ""),
    ("cpu/sampling/group_loops.cc", "Sampl", " | IsNan(logit) ?", " ?"),
    (
        "cpu/attention/paged_attention.cc",
        "PagedAttention",
        "splits > 1 && query <",
        "splits > 2 && query <",
    ),
    (
        "cpu/matmul/grouped_matmul.cc",
        "GroupedLinear",
        "ZeroRows(context, out, {0, segments.Bound(0, 0)});",
        "",
    ),
    (
        "cpu/moe/router.cc",
        "Routing",
        "group_items_[group] < last_kept",
        "group_items_[group] <= last_kept",
    ),
    ("gpu/matmul/gemv.cu", "Matmul", "self.split == 0 && ", ""),
    ("gpu/mask/masked_scatter.cu", "MaskedScatter", "source.IsContiguous() && ", ""),
    ("gpu/index/dispatch.cu", "Index", "runs_.Step(layout.axis.inner().strides[0]);", ""),
    ("gpu/elementwise/dispatch.cc", "Copy", "if (stride != 1) return", "if (stride > 1) return"),
    ("gpu/reduce/dispatch.cc", "Reduction", " && row.size % kColumnsPerThread == 0", ""),
    ("gpu/scan/tile_scan.cuh", "Scan", "(rank & half) != 0", "rank >= half"),
    ("gpu/scatter/atomic.cu", "ScatterMethods", "return;\n  __syncthreads();", "return;"),
    ("gpu/scatter/smem_tiled.cu", "ScatterMethods", "first + tag / kSmemDests", "tag / kSmemDests"),
    (
        "gpu/select/mode_smem_hash.cu",
        "Selection",
        "if (order.IsNan(keys_[position])) return;",
        "(void)order;",
    ),
    ("gpu/subscript/linearizer.cu", "Subscript", "if (start < 0) bad_items |= 1U << u;", ""),
    (
        "gpu/ragged/repeater.cu",
        "RepeatInterleave",
        "tile.count() > UINT16_MAX",
        "tile.count() > INT32_MAX",
    ),
    (
        "gpu/sets/distinct.cu",
        "Unique",
        "out.firsts[groups[u]] < i",
        "out.firsts[groups[u]] < INT64_MAX",
    ),
    ("gpu/search/membership.cu", "Isin", " && !a.order.IsNan(keys[u])", ""),
    ("gpu/select/quantiles.cu", "Quantile", "range.high + 1 + ~state", "range.high + ~state"),
    ("gpu/normalize/softmax.cu", "Softmax", "(sums.largest - 1)}", "0 * sums.largest}"),
    ("gpu/random/generator.cu", "Random", "is_aligned && at + kSize <= count", "is_aligned"),
    (
        "gpu/sampling/top_k.cu",
        "Sampl",
        "is_joint ? whole : kept",
        "is_joint ? kept + 0 * whole : kept",
    ),
    (
        "gpu/attention/paged_attention.cu",
        "PagedAttention",
        "if (first + i < splits) result",
        "if (first + i <= splits) result",
    ),
    (
        "gpu/matmul/gemm_grouped.cu",
        "GroupedLinear",
        "s < count ? s : -1}",
        "s < count ? s : count - 1}",
    ),
    (
        "gpu/scatter/presorted.cu",
        "Scatter",
        "distance <= earlier_in_run",
        "distance < earlier_in_run",
    ),
    ("gpu/attention/non_finite.cuh", "PagedAttention", "is_any |= vote", "is_any = vote"),
    ("gpu/moe/partition.cu", "Partition", "i < blockIdx.x % kPackTiles;", "i < blockIdx.x % 2;"),
]


def first_failure(path, suites):
    """A GPU's bugs go to the emulator."""
    build, device = ("sanitize", "amd") if path.startswith("gpu") else ("cpu", "cpu")
    tests = ROOT / "build" / build / "tests"
    targets = ["triops_tests", "triops_emulated_amd"] if device == "amd" else ["triops_tests"]
    subprocess.run(
        ["cmake", "--build", tests.parent, "--target", *targets], capture_output=True, check=True
    )
    for threads, wave, order in [("5", "64", "forward"), ("2", "32", "reverse")]:
        settings = {
            "OMP_NUM_THREADS": threads,
            "OMP_WAIT_POLICY": "passive",
            "TRIOPS_EMULATOR_WAVE": wave,
            "TRIOPS_EMULATOR_ORDER": order,
        }
        if device == "amd":
            settings["TRIOPS_BACKEND_PATH"] = str(tests / "emulator")
        command = [
            tests / "triops_tests",
            f"--gtest_filter=*{suites}*/{device}",
            "--gtest_fail_fast",
        ]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)
        if done.returncode != 0:
            # After a crash, it is the last that was started.
            failed, started = (
                re.findall(rf"{word} +\] (\w+\.\w+)", done.stdout.decode(errors="replace"))
                for word in ("FAILED", "RUN")
            )
            return failed[0] if failed else started[-1]
    return None


def main():
    survivors = 0
    for path, suites, old, new in BUGS:
        if not any(part in path for part in sys.argv[1:] or [""]):
            continue
        file = ROOT / "src" / path
        text = file.read_text()
        assert text.count(old) == 1, f"{path} does not have this just once: {old}"
        try:
            file.write_text(text.replace(old, new))
            failure = first_failure(path, suites)
        finally:
            file.write_text(text)
        assert first_failure(path, suites) is None, f"{suites} fails without the bug in {path}"
        print(f"{path}: {'found by ' + failure if failure else 'SURVIVED'}", flush=True)
        survivors += failure is None
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
