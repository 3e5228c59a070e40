"""The calls that are served by default, as benchmarks/thresholds.py prints them.

A row holds the powers of two from which the elements of a call are enough to gain: for a vector,
for rows, for narrow slices and for wide ones. None means that no size gains. An in-place form
follows its operator, unless it has a row of its own. They are from an H100 and 16 cores of a Xeon,
with PyTorch 2.11.
"""

THRESHOLDS: dict[str, dict[str, tuple[int | None, ...]]] = {
    "CPU": {
        "argmax": (12, 14, 18, 0),
        "count_nonzero": (0, 0, 0, 0),
        "cumprod": (14, 24, 12, 14),
        "cumsum": (14, 22, 14, 14),
        "gather": (12, 14, 20, 22),
        "index_add": (14, 24, 16, 12),
        "index_copy": (14, 12, None, 22),
        "index_fill": (18, 14, 24, 16),
        "index_select": (16, 14, 24, 24),
        "kthvalue": (12, 0, 0, 0),
        "masked_fill": (12, 12, None, None),
        "masked_fill_": (14, 14, None, None),
        "masked_scatter": (12, 12, None, None),
        "masked_select": (0, 0, None, None),
        "median": (12, 12, 0, 0),
        "mode": (0, 16, 14, 16),
        "nonzero": (12, 14, None, None),
        "scatter": (18, None, 14, 12),
        "scatter_add": (18, None, 16, 12),
        "scatter_reduce": (18, None, 16, 14),
        "sort": (0, 0, 12, 0),
        "topk": (12, 12, 12, 12),
    },
    "CUDA": {
        "count_nonzero": (0, 0, 0, 0),
        "cumprod": (24, 20, 0, 14),
        "cumsum": (24, 20, 0, 14),
        "gather": (None, None, 18, 22),
        "index_add": (None, 24, 26, 24),
        "index_copy": (None, 22, 24, 24),
        "index_fill": (None, 24, None, 24),
        "index_select": (26, 24, 18, 22),
        "kthvalue": (12, 16, 16, 18),
        "masked_fill": (0, 0, None, None),
        "masked_fill_": (None, None, None, None),
        "masked_scatter": (0, 0, None, None),
        "masked_select": (0, 0, None, None),
        "median": (12, 20, 16, 18),
        "mode": (0, 16, 0, 0),
        "sort": (0, 0, 0, 0),
        "topk": (0, 0, 0, 0),
    },
}
