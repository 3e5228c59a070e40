"""Compiles the kernel of `triops.torch` into the package in the given folder, if PyTorch is here."""

import importlib
import sys

if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    try:
        build = importlib.import_module("triops.torch._build")
    except ImportError as error:
        print(f"The kernel of triops.torch will be compiled at its first use: {error}")
    else:
        build.compile_to(build.SOURCES / build.file_name())
