#!/bin/bash
# Usage: wheel_windows.sh FOLDER [PYTEST ARGUMENT...]
# Builds the Windows wheel on x86-64 Debian, installs it under Wine and runs the tests there.
# FOLDER keeps Wine's files and a Windows Python. Needs micromamba; the rest is installed here.
set -euo pipefail
mkdir -p "$1"
folder=$(realpath "$1")
shift
python=${PYTHON:-python3}
version=3.11
pip_install=("$python" -m pip install --quiet --disable-pip-version-check)

if ! command -v wine > /dev/null; then
    [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
    $as_root apt-get update -qq
    $as_root apt-get install -qq --no-install-recommends wine wine64
fi

"${pip_install[@]}" build "$(grep --only-matching 'ziglang==[0-9.]*' pyproject.toml)"

export WINEPREFIX=$folder/prefix
trap 'wineserver --kill || true' EXIT  # it ends this prefix's processes, and no others
if [ ! -e "$folder/ready" ]; then
    rm -rf "$folder/python" "$folder/requires.txt"
    micromamba create --yes --quiet --prefix "$folder/python" --platform win-64 \
        --override-channels --channel conda-forge python=$version
    # pip is laid out for this system there, and Wine would confuse its folder with Lib.
    rm -rf "$folder/python/lib"
    WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml= winecfg -v win10
    "$python" -m ziglang cc -target x86_64-windows-gnu -O2 -shared -s tools/wine/bcryptprimitives.c \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
    cp tools/wine/sitecustomize.py "$folder/python/Lib"
    touch "$folder/ready"
fi

# Object files are kept, but not the modules that an earlier wheel gathered.
rm -rf build/win_amd64-*/lib* wheelhouse/*-win_amd64.whl
LT_WINDOWS_PYTHON=$folder/python "$python" -m build --quiet --wheel --no-isolation --outdir wheelhouse
wheel=$(echo wheelhouse/*-win_amd64.whl)

if ! cmp --silent src/lt.egg-info/requires.txt "$folder/requires.txt"; then
    packages=$folder/python/Lib/site-packages
    rm -rf "$packages" "$folder/requires.txt"
    # pip reads markers for this system, so what packages need only on Windows is named.
    "${pip_install[@]}" --platform win_amd64 --python-version $version --only-binary :all: \
        --target "$packages" "${wheel}[test]" pip colorama tzdata
    cp src/lt.egg-info/requires.txt "$folder"
fi

tools/wine/python.sh "$folder" -m pip install --quiet --no-index --no-deps --force-reinstall "$wheel"
OPENBLAS_NUM_THREADS=1 tools/wine/python.sh "$folder" -m pytest "$@"
