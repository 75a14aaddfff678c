#!/bin/bash
# Usage: python.sh FOLDER [ARGUMENT...]
# Runs the Windows Python that wheel_windows.sh has set up in FOLDER.
set -euo pipefail
folder=$(realpath "$1")
shift
# Wine's own C runtime lacks functions that NumPy calls, so Microsoft's comes first.
export WINEPREFIX=$folder/prefix WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b
# Under Wine, Python fails to start if its output is a file, but accepts a pipe.
wine "$folder/python/python.exe" "$@" < /dev/null 2>&1 | cat
