#!/bin/bash
# Usage: python.sh FOLDER [ARGUMENT...]
# Runs the Windows Python that wheel_windows.sh has set up in FOLDER.
set -euo pipefail
folder=$(realpath "$1")
shift
# Wine's own C runtime lacks functions that NumPy calls, so Microsoft's comes first. The C++
# runtime must match it, or importing onnxruntime corrupts stderr.
export WINEPREFIX=$folder/prefix WINEDEBUG=-all
export WINEDLLOVERRIDES=ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1=n,b
# Under Wine, Python fails to start if its output is a file, but accepts a pipe.
wine "$folder/python/python.exe" "$@" < /dev/null 2>&1 | cat
