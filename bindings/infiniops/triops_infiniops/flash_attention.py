"""Maps the causal, paged uses of FlashAttention's two operators onto `paged_attention`.

Their parameters have other names than Triops's, and many options that it lacks. So each has a
table of C++ expressions, and its adapter checks the options at construction and in each call.
"""

import dataclasses
import json

from triops_infiniops import headers
from triops_infiniops.catalogue import Form
from triops_infiniops.mapping import Mapping

TARGET = "paged_attention"

# Optional tensors without which the cache is not paged, or has no lengths.
_NEEDED = ("block_table", "cache_seqlens")
# Hints, and a setting of an option that is refused.
_WITHOUT_EFFECT = ("num_splits", "max_seqlen_k", "deterministic", "rotary_interleaved")
# For each option that Triops lacks, the condition that it is off, and the message if it is not.
_TURNED_OFF = {
    name: (
        condition.format(name),
        f"{name} is {found}; expected {off}, as Triops lacks that option",
    )
    for condition, found, off, names in (
        ("!{}", "given", "none", ("k", "v", "rotary_cos", "rotary_sin", "alibi_slopes")),
        ("!{}", "given", "none", ("cache_batch_idx", "cache_leftpad", "softmax_lse", "s_dmask")),
        ("!{}", "true", "false", ("return_softmax_lse", "return_attn_probs")),
        ("{} == 0", "not 0", "0", ("softcap", "dropout_p")),
    )
    for name in names
}


@dataclasses.dataclass(frozen=True)
class Rewrite:
    """How one operator of InfiniOps calls `paged_attention`."""

    name: str
    # An expression for each parameter of the form. `OP` stands for the operator's name.
    arguments: dict[str, str]
    # The type of each parameter that those expressions read.
    reads: dict[str, str]
    # The condition that each sequence has one query, for which a causal mask hides nothing.
    is_decoding: str

    def map_overload(self, overload: headers.Overload, forms: list[Form]) -> Mapping:
        [form] = (f for f in forms if [p.name for p in f.inputs + f.results] == [*self.arguments])
        types = {parameter.name: parameter.bare_type for parameter in overload}
        problems = [
            f"Triops needs `{name}` as `{expected}`"
            for name, expected in self.reads.items()
            if types.get(name) != expected
        ]
        options = [name for name in types if name not in (*self.reads, *_WITHOUT_EFFECT)]
        problems += [f"Triops has no `{name}`" for name in options if name not in _TURNED_OFF]

        requirements = [
            (f"{name}.has_value()", f"{name} is absent; expected one, for a paged cache")
            for name in _NEEDED
            if name in self.reads
        ]
        requirements += [_TURNED_OFF[name] for name in options if name in _TURNED_OFF]
        requirements += [
            ("window_size.size() == 2", "window_size has another length; expected 2"),
            (
                f"causal || window_size[1] == 0 || {self.is_decoding}",
                "causal is false; expected true, or one query for each sequence",
            ),
        ]
        checks = [f"static_cast<void>({name});" for name in _WITHOUT_EFFECT if name in types]
        checks += [
            f"Require({condition}, {json.dumps(f'{self.name}: {message}')});"
            for condition, message in requirements
        ]
        arguments = (each.replace("OP", json.dumps(self.name)) for each in self.arguments.values())
        note = "only causal attention over a paged cache is mapped; other options throw"
        return Mapping(form, tuple(arguments), tuple(problems), (note,), tuple(checks))


_COMMON = {
    "q": "Tensor",
    "block_table": "optional<Tensor>",
    "softmax_scale": "optional<double>",
    "causal": "bool",
    "window_size": "vector<int64_t>",
    "out": "Tensor",
}

REWRITES = {
    rewrite.name: rewrite
    for rewrite in (
        Rewrite(
            "flash_attn_with_kvcache",
            arguments={
                "query": 'Tokens(OP, "q", q)',
                "key_cache": "k_cache",
                "value_cache": "v_cache",
                "block_table": "block_table",
                "query_starts": "std::optional<Tensor>()",
                "lengths": "cache_seqlens",
                "scale": "softmax_scale",
                "window": "WindowOf(window_size[0])",
                "is_cumulative": "false",
                "out": 'Tokens(OP, "out", out)',
            },
            reads=_COMMON
            | {"k_cache": "Tensor", "v_cache": "Tensor", "cache_seqlens": "optional<Tensor>"},
            is_decoding="(q.ndim() == 4 && q.shape()[1] == 1)",
        ),
        Rewrite(
            "flash_attn_varlen_func",
            arguments={
                "query": "q",
                "key_cache": "k",
                "value_cache": "v",
                "block_table": "block_table",
                "query_starts": "cu_seqlens_q",
                "lengths": "cu_seqlens_k",
                "scale": "softmax_scale",
                "window": "WindowOf(window_size[0])",
                "is_cumulative": "true",
                "out": "out",
            },
            reads=_COMMON
            | dict.fromkeys(("k", "v", "cu_seqlens_q", "cu_seqlens_k"), "Tensor")
            | {"max_seqlen_q": "int64_t"},
            is_decoding="max_seqlen_q == 1",
        ),
    )
}
