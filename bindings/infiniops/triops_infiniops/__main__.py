"""The command: writes the adapters, the manifest and a report into a folder."""

import argparse
import json
import sys
from pathlib import Path

from triops_infiniops import adapters, catalogue, flash_attention, headers

# InfiniOps has 32 slots, of which those from 16 on are for providers. Its own providers use 16.
_SLOTS = range(32)
_DEFAULT_SLOT = 17

_LINK = """\
# Written by triops-infiniops. It links the targets of InfiniOps to Triops.
link_libraries([[{library}]])
add_link_options([[LINKER:-rpath,{library.parent}]])
"""


class Report:
    """What was not mapped and why, and what a user of the rest should know."""

    def __init__(self) -> None:
        self.unmapped: list[str] = []
        self.notes: list[str] = []

    def add(self, adapter: adapters.Adapter) -> None:
        for overload, found in (adapter.constructors | adapter.calls).items():
            if not found.problems:
                self.notes += [f"{adapter.name}: {note}" for note in found.notes]
            elif overload in adapter.calls:
                self.unmapped.append(adapter.refusal(overload, found))
            else:
                self.notes.append(f"no plan at construction for {adapter.refusal(overload, found)}")


def _section(title: str, lines: list[str]) -> str:
    return f"{title}:\n" + "".join(f"  {line}\n" for line in dict.fromkeys(lines or ["nothing"]))


def _write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that InfiniOps does not compile it again."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _parser() -> argparse.ArgumentParser:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(
        prog="triops-infiniops",
        description="Writes the adapters and the manifest that make Triops a provider of InfiniOps.",
    )
    add = parser.add_argument
    add("infiniops", type=path, help="a checkout of InfiniOps, which is only read")
    add("out", type=path, help="the folder to write")
    add("--slot", type=int, default=_DEFAULT_SLOT, help="the implementation index (%(default)s)")
    add("--only", nargs="+", metavar="OP", help="write adapters for just these operators")
    add("--keep", nargs="+", metavar="OP", default=[], help="leave these to InfiniOps' own kernels")
    # The launcher passes these two.
    add("--library", type=path, required=True, help=argparse.SUPPRESS)
    add("--header", type=path, required=True, help=argparse.SUPPRESS)
    return parser


def _generate(options: argparse.Namespace) -> None:
    if options.slot not in _SLOTS:
        raise ValueError(f"--slot is {options.slot}; expected 0 to {_SLOTS[-1]}")
    theirs = {path.stem: path for path in (options.infiniops / "src" / "base").glob("*.h")}
    if not theirs:
        raise ValueError(f"{options.infiniops} has no src/base; expected a checkout of InfiniOps")
    ours = {op.replace(".", "_"): forms for op, forms in catalogue.read(options.library).items()}
    if forms := ours.pop(flash_attention.TARGET, None):
        ours |= dict.fromkeys(flash_attention.REWRITES, forms)
    shared = ours.keys() & theirs.keys()
    if unknown := sorted(set(options.keep) - theirs.keys()):
        raise ValueError(f"--keep names {', '.join(unknown)}, which InfiniOps lacks")
    if unknown := sorted(set(options.only or ()) - shared):
        raise ValueError(f"--only names {', '.join(unknown)}, which Triops or InfiniOps lacks")

    report = Report()
    manifest: dict[str, object] = {name: {"implementations": "all"} for name in options.keep}
    operators = overloads = 0
    for name in sorted(set(options.only or shared) - manifest.keys()):
        try:
            adapter = adapters.adapt(name, theirs[name].read_text(encoding="utf-8"), ours[name])
        except headers.HeaderError as error:
            report.unmapped.append(f"{name}: {error}")
            continue
        report.add(adapter)
        if mapped := sum(not found.problems for found in adapter.calls.values()):
            path = options.out / "adapters" / f"{name}.h"
            _write(path, adapters.source(adapter, options.slot))
            manifest[name] = [{"path": str(path), "backend": "triops"}]
            operators += 1
            overloads += mapped

    for header in (options.header, Path(__file__).parents[1] / "triops_provider.h"):
        _write(options.out / header.name, header.read_text(encoding="utf-8"))
    _write(options.out / "ops.json", json.dumps(manifest, indent=2) + "\n")
    _write(options.out / "link.cmake", _LINK.format(library=options.library))
    summary = f"Slot {options.slot} has {operators} operator(s) with {overloads} overload(s).\n"
    summary += _section("Not mapped", report.unmapped) + _section("Notes", report.notes)
    absent = _section("Not in InfiniOps", sorted(ours.keys() - shared))
    _write(options.out / "report.txt", summary + absent)
    print(summary, end="")
    print("Options for InfiniOps' CMake:")
    print(f"  -DINFINI_OPS_OPS={options.out / 'ops.json'}")
    print(f"  -DCMAKE_PROJECT_InfiniOps_INCLUDE={options.out / 'link.cmake'}")


def main() -> None:
    try:
        _generate(_parser().parse_args())
    except (OSError, ValueError) as error:
        sys.exit(f"triops-infiniops: {error}")


if __name__ == "__main__":
    main()
