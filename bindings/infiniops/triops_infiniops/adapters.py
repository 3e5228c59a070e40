"""Writes the C++ of one adapter."""

import dataclasses
import json

from triops_infiniops import flash_attention, headers, mapping
from triops_infiniops.catalogue import Form

_DEVICES = ("kCpu", "kNvidia")

_HEADER = """\
// Written by triops-infiniops. Do not edit.

#pragma once

#include "base/{name}.h"
#include "../triops_provider.h"

namespace infini::ops {{
namespace triops_provider {{

class {adapter} : public Adapter<{key}> {{
 public:
  using {key}::operator();

{overloads}
 private:
{forms}}};

}}  // namespace triops_provider

{specializations}
}}  // namespace infini::ops
"""

_FORM = """\
  static const triops_form* Form{number}() {{
    static const triops_form* const form = FindForm("{op}", {{{parameters}}});
    return form;
  }}
"""

_SPECIALIZATION = """\
template <>
class Operator<{key}, Device::Type::{device}, {slot}> : public triops_provider::{adapter} {{
 public:
  using triops_provider::{adapter}::{adapter};
}};
"""


@dataclasses.dataclass(frozen=True)
class Adapter:
    """An operator that both have, under its name in InfiniOps, with a mapping for each overload."""

    name: str
    key: str
    method: str
    constructors: dict[headers.Overload, mapping.Mapping]
    calls: dict[headers.Overload, mapping.Mapping]

    def refusal(self, overload: headers.Overload, found: mapping.Mapping) -> str:
        parameters = ", ".join(f"{p.bare_type} {p.name}" for p in overload)
        return f"{self.name}({parameters}): {'; '.join(found.problems)}"


def adapt(name: str, header: str, forms: list[Form]) -> Adapter:
    """Raises `headers.HeaderError` if there can be no adapter at all."""
    operator = headers.parse(header)
    mapping.check_operator(operator)
    rewrite = flash_attention.REWRITES.get(name)
    map_overload = rewrite.map_overload if rewrite else mapping.map_overload
    return Adapter(
        name,
        operator.qualified_name,
        operator.method,
        {each: map_overload(each, forms) for each in operator.constructors},
        {each: map_overload(each, forms) for each in operator.calls},
    )


def source(adapter: Adapter, slot: int) -> str:
    """The header that puts the adapter into that implementation slot of each device."""
    class_name = adapter.name.title().replace("_", "") + "Adapter"
    mappings = [*adapter.constructors.values(), *adapter.calls.values()]
    forms = list(dict.fromkeys(each.form for each in mappings if not each.problems))

    def body(action: str, overload: headers.Overload, found: mapping.Mapping) -> str:
        if found.problems and overload not in adapter.calls:
            return "{}\n"  # The constructor of a shorthand, whose call may be mapped all the same.
        if found.problems:
            message = json.dumps(adapter.refusal(overload, found))
            return f"{{\n    throw Error(TRIOPS_UNSUPPORTED, {message});\n  }}\n"
        arguments = ", ".join(name or "Default{}" for name in found.arguments)
        call = f"{action}(Form{forms.index(found.form)}(), {{{arguments}}});"
        return "{\n" + "".join(f"    {line}\n" for line in (*found.checks, call)) + "  }\n"

    overloads = []
    for overload, found in adapter.constructors.items():
        declared = (f"{p.type} {p.name}{f' = {p.default}' if p.default else ''}" for p in overload)
        overloads.append(
            f"  {class_name}({', '.join(declared)})\n"
            f"      : Adapter({', '.join(p.name for p in overload)}) "
            + body("MakePlan", overload, found)
        )
    for overload, found in adapter.calls.items():
        declared = (p.type if found.problems else f"{p.type} {p.name}" for p in overload)
        overloads.append(
            f"  void {adapter.method}({', '.join(declared)}) const override "
            + body("RunPlan", overload, found)
        )

    def finder(number: int, form: Form) -> str:
        listed = (f'{{"{p.name}", TRIOPS_{p.kind.name}}}' for p in form.inputs + form.results)
        return _FORM.format(number=number, op=form.op, parameters=", ".join(listed))

    return _HEADER.format(
        name=adapter.name,
        adapter=class_name,
        key=adapter.key,
        overloads="\n".join(overloads),
        forms="\n".join(finder(number, form) for number, form in enumerate(forms)),
        specializations="\n".join(
            _SPECIALIZATION.format(key=adapter.key, device=device, slot=slot, adapter=class_name)
            for device in _DEVICES
        ),
    )
