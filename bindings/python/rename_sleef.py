"""Gives the SLEEF in a directory of libraries a name of its own.

A process has one library of each name, and conda's PyTorch must not get this one in place of its
own. The new name is as long as the old, so nothing in the files moves.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for sleef in folder.glob("libsleef.so*"):
        name = sleef.name.replace("sleef", "SLEEF")
        for library in (sleef, *folder.glob("libtriops_cpu.so*")):
            library.write_bytes(library.read_bytes().replace(sleef.name.encode(), name.encode()))
        sleef.replace(folder / name)
