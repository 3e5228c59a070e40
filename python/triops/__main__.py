"""Prints the backends, their devices, and which operators each has."""

import textwrap

import triops


def main() -> None:
    backends = triops.backends()
    operators = sorted({name for backend in backends for name in backend.operators})
    print(f"Triops {triops.__version__}")
    for backend in backends:
        print(f"\n{backend.name}: {len(backend.operators)} of {len(operators)} operators")
        for index, device in enumerate(backend.devices):
            print(f"  device {index}: {device}")
        if not backend.devices:
            print("  no device")
        if missing := [name for name in operators if name not in backend.operators]:
            print(textwrap.fill(f"  lacks: {', '.join(missing)}", 100, subsequent_indent="    "))
    print("\n" + textwrap.fill(f"operators: {', '.join(operators)}", 100, subsequent_indent="  "))


if __name__ == "__main__":
    main()
