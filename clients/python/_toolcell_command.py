"""The `toolcell` command. It is outside the package, so that a start does not import the client."""

import os
import sys


def main() -> None:
    binary = os.path.join(os.path.dirname(__file__), "toolcell", "bin", "toolcell")
    os.execv(binary, ["toolcell", *sys.argv[1:]])
