#!/bin/sh
# Checks the native core on processors and compilers other than this machine's. Needs x86-64 Linux
# with Debian's packages clang, qemu-user and g++-aarch64-linux-gnu.
set -eu
native=src/lt/_ext
out=build/portability
flags="-std=c++17 -O3 -ffp-contract=fast -fno-math-errno -pthread -Wall -Wextra -Werror"
avx2="-mavx2 -mfma"

# link NAME COMPILER BUILD...: the numerical checks, with each "name flags" as a vector build.
link() {
    folder=$out/$1 compiler=$2
    shift 2
    rm -rf "$folder"
    mkdir -p "$folder"
    for build in "$@"; do
        $compiler $flags -DLT_BUILD=$build -c $native/simd/build.cpp -o "$folder/${build%% *}.o"
    done
    $compiler $flags -static tests/native/check.cpp $native/simd/dispatch.cpp \
        $native/system/*.cpp $native/engine/*.cpp $native/dual/*.cpp \
        "$folder"/*.o -o "$folder/check"
}

echo "aarch64, emulated"
link aarch64 aarch64-linux-gnu-g++ neon
qemu-aarch64 $out/aarch64/check

echo "GCC, with 16 lanes of generic vectors as its baseline"
link gcc g++ "baseline -DLT_VECTOR_BYTES=64 -Wno-psabi" "avx2 $avx2" \
    "avx512 $avx2 -mavx512f -mavx512dq -mavx512vl"
$out/gcc/check

echo "Clang"
link clang clang++ baseline "avx2 $avx2" "avx512 $avx2 -mavx512f -mavx512dq -mavx512vl"
$out/clang/check

echo "The installed package on a processor without AVX, emulated"
qemu-x86_64 -cpu Nehalem "${PYTHON:-python3}" -c '
import lt
from lt._ext import core
assert core.runnable_instruction_sets() == ["baseline"]
X, y = lt.datasets.GaussianClasses([1, 0], [-1, 0]).sample(1500, random_state=0)
model = lt.fit(X, y, loss=lt.losses.Hinge(), kernel=lt.kernels.Gaussian(2.0), lam=1e-3)
assert model.convergence.converged and (model.predict(X) == y).mean() > 0.7
print(model.convergence)'
