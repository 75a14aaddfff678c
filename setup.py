"""Builds the native modules; everything else is in pyproject.toml."""

import os
import platform
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("src/lt/_ext")
VECTOR_SOURCE = NATIVE / "simd" / "build.cpp"
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"]
# Not -ffast-math: these two only allow fused multiply-adds and an inline square root.
FLAGS += ["-ffp-contract=fast", "-fno-math-errno"]
# Appended last, for sanitisers and -Werror.
EXTRA_FLAGS = os.environ.get("LT_BUILD_FLAGS", "").split()


def vector_builds() -> dict[str, list[str]]:
    """The instruction sets that simd/dispatch.cpp expects on the target, with their flags."""
    target = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
    if "universal" in target:
        target = platform.machine()
    if "aarch64" in target or "arm64" in target:
        return {"neon": []}
    if "x86_64" not in target:
        return {"baseline": []}
    avx2 = ["-mavx2", "-mfma"]
    return {
        "baseline": [],
        "avx2": avx2,
        "avx512": [*avx2, "-mavx512f", "-mavx512dq", "-mavx512vl"],
    }


class BuildNative(build_ext):
    """Compiles the C++ core in parallel, and its vector routines once per instruction set."""

    def build_extension(self, ext: Extension) -> None:
        if ext is core:
            others = sorted(set(NATIVE.glob("*/*.cpp")) - {VECTOR_SOURCE, Path(ext.sources[0])})
            jobs = [(source, "core", []) for source in others]
            for name, flags in vector_builds().items():
                jobs.append((VECTOR_SOURCE, name, [f"-DLT_BUILD={name}", *flags]))
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                ext.extra_objects = list(pool.map(lambda job: self.compile_one(*job), jobs))
        super().build_extension(ext)

    def compile_one(self, source: Path, folder: str, flags: list[str]) -> str:
        (compiled,) = self.compiler.compile(
            [str(source)],
            output_dir=os.path.join(self.build_temp, folder),
            include_dirs=core.include_dirs,
            extra_postargs=flags + core.extra_compile_args,
        )
        return compiled


core = Extension(
    "lt._ext._ltcore",
    [str(NATIVE / "bindings" / "module.cpp")],
    depends=sorted(map(str, NATIVE.glob("*/*.?pp"))),
    include_dirs=[pybind11.get_include()],
    extra_compile_args=FLAGS + EXTRA_FLAGS,
    extra_link_args=["-pthread", *EXTRA_FLAGS],
    language="c++",
)
cholesky = Extension(
    "lt._ext._cholesky", [str(NATIVE / "_cholesky.pyx")], extra_compile_args=["-g0"]
)
online = Extension(
    "lt._ext._online", [str(NATIVE / "_online.pyx")], extra_compile_args=["-O3", "-g0"]
)

setup(
    ext_modules=[core, *cythonize([cholesky, online], build_dir="build/cython")],
    cmdclass={"build_ext": BuildNative},
)
