"""Runs a script or a module with lt's estimators in the place of scikit-learn's."""

import argparse
import os
import runpy
import sys

import lt


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lt", description=__doc__)
    parser.add_argument("-m", action="store_true", help="the program is a module, as for python -m")
    # One list, so that argparse leaves all of the program's own arguments alone.
    parser.add_argument("program", nargs=argparse.REMAINDER, help="its name and its arguments")
    options = parser.parse_args()
    if not options.program:
        parser.error("name a script, as in: python -m lt script.py")
    name = options.program[0]
    if not (options.m or os.path.exists(name)):
        parser.error(f"there is no file {name!r}")
    sys.argv = options.program
    lt.patch_sklearn()
    if options.m:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:  # else Python has not put the working directory there
        sys.path[0] = os.path.dirname(os.path.realpath(name))
    runpy.run_path(os.path.abspath(name), run_name="__main__")


if __name__ == "__main__":
    main()
