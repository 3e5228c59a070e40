"""Prints the backends, their devices, and which operators each has."""

import textwrap

import triops


def main() -> None:
    backends = triops.backends()
    operators = sorted({name for backend in backends for name in backend.operators})
    lines = [f"Triops {triops.__version__}"]
    for backend in backends:
        lines += ["", f"{backend.name}: {len(backend.operators)} of {len(operators)} operators"]
        lines += [f"  device {i}: {name}" for i, name in enumerate(backend.devices)] or [
            "  no device"
        ]
        if missing := [name for name in operators if name not in backend.operators]:
            lines += textwrap.wrap(f"  lacks: {', '.join(missing)}", 100, subsequent_indent="    ")
    lines += ["", *textwrap.wrap(f"operators: {', '.join(operators)}", 100, subsequent_indent="  ")]
    print("\n".join(lines))


if __name__ == "__main__":
    main()
