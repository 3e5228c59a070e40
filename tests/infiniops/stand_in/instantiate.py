"""Stands in for the build of InfiniOps: writes a source with the implementations of a manifest.

Usage: instantiate.py MANIFEST SLOT OUTPUT
"""

import json
import re
import sys
from pathlib import Path

MAKE = """
namespace infini::ops {
template <class Key, Device::Type kDevice, std::size_t kSlot>
template <class... Args>
auto Operator<Key, kDevice, kSlot>::Make(Device::Type device, const Args&... args)
    -> std::unique_ptr<Operator> {
  if (device == Device::Type::kCpu)
    return std::make_unique<Operator<Key, Device::Type::kCpu, SLOT>>(args...);
  return std::make_unique<Operator<Key, Device::Type::kNvidia, SLOT>>(args...);
}
"""

manifest, slot, output = sys.argv[1:]
includes, instances = "", ""
for name, [implementation] in json.loads(Path(manifest).read_text()).items():
    includes += f'#include "{implementation["path"]}"\n'
    header = (Path(__file__).parent / "src" / "base" / f"{name}.h").read_text()
    namespace, key = re.search(r"namespace ([\w:]+) .*?class (\w+)", header, re.DOTALL).groups()
    base = f"Operator<{namespace}::{key}>"
    for parameters in re.findall(rf"^  {key}\((.*?)\)", header, re.DOTALL | re.MULTILINE):
        types = "".join(f", const {each.split()[-2]}&" for each in parameters.split(","))
        instances += f"template std::unique_ptr<{base}> {base}::Make(Device::Type{types});\n"
Path(output).write_text(includes + MAKE.replace("SLOT", slot) + instances + "}\n")
