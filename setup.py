"""Builds the native modules; everything else is in pyproject.toml."""

import os
import re
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("src/lt/_ext")
VECTOR_SOURCE = str(NATIVE / "simd" / "build.cpp")
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"]
# Not -ffast-math: these two only allow fused multiply-adds and an inline square root.
FLAGS += ["-ffp-contract=fast", "-fno-math-errno"]
# Appended last, for sanitisers and -Werror.
EXTRA_FLAGS = os.environ.get("LT_BUILD_FLAGS", "").split()


def vector_builds() -> dict[str, list[str]]:
    """The instruction sets that simd/dispatch.cpp expects on the target, with their flags."""
    architectures = set(re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", "")))
    target = " ".join(architectures) or sysconfig.get_platform()
    if len(architectures) > 1 or "universal" in target:
        raise SystemExit(
            "lt cannot be built as a universal binary, because its vector code differs by "
            'processor. Build one architecture: set ARCHFLAGS="-arch arm64" for Apple silicon, '
            'or ARCHFLAGS="-arch x86_64" for Intel.'
        )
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


def is_current(compiled: Path) -> bool:
    """Whether an object file is newer than every file that the compiler read to make it."""
    try:
        rule = compiled.with_suffix(".d").read_text().replace("\\\n", " ")
        _, *inputs = (name.replace("\\ ", " ") for name in re.split(r"(?<!\\)\s+", rule.strip()))
        return max(map(os.path.getmtime, inputs)) < os.path.getmtime(compiled)
    except (OSError, ValueError):
        return False


class BuildNative(build_ext):
    """Compiles what has changed, in parallel, and the vector routines once per instruction set."""

    def build_extension(self, ext: Extension) -> None:
        jobs = [(source, "common", []) for source in ext.sources if source != VECTOR_SOURCE]
        if VECTOR_SOURCE in ext.sources:
            for name, flags in vector_builds().items():
                jobs.append((VECTOR_SOURCE, name, [f"-DLT_BUILD={name}", *flags]))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda job: self.compile_one(ext, *job), jobs))
        # This does nothing if no object is newer than the module.
        self.compiler.link_shared_object(
            objects,
            self.get_ext_fullpath(ext.name),
            extra_postargs=ext.extra_link_args,
            target_lang=ext.language,
        )

    def compile_one(self, ext: Extension, source: str, build: str, flags: list[str]) -> str:
        folder = os.path.join(self.build_temp, build)
        compiled = Path(*self.compiler.object_filenames([source], output_dir=folder))
        flags = ["-MMD", *flags, *ext.extra_compile_args]
        tools = [getattr(self.compiler, name) for name in self.compiler.executables]
        command, record = repr([tools, flags]), compiled.with_suffix(".command")
        same_command = record.exists() and record.read_text() == command
        if self.force or not (same_command and is_current(compiled)):
            print(f"compiling {source} ({build})\n", end="", flush=True)
            record.unlink(missing_ok=True)
            self.compiler.compile([source], output_dir=folder, extra_postargs=flags)
            record.write_text(command)
        return str(compiled)


core = Extension(
    "lt._ext._ltcore",
    sorted(map(str, NATIVE.glob("*/*.cpp"))),
    extra_compile_args=[f"-I{pybind11.get_include()}", *FLAGS, *EXTRA_FLAGS],
    extra_link_args=["-pthread", *EXTRA_FLAGS],
    language="c++",
)
cholesky = Extension("lt._ext.cholesky", [str(NATIVE / "cholesky.pyx")], extra_compile_args=["-g0"])
online = Extension(
    "lt._ext.online", [str(NATIVE / "online.pyx")], extra_compile_args=["-O3", "-g0"]
)

# The Makefile installs dependencies with this set, and then builds in place.
if os.environ.get("LT_SKIP_BUILD"):
    setup()
else:
    setup(
        ext_modules=[core, *cythonize([cholesky, online], build_dir="build/cython")],
        cmdclass={"build_ext": BuildNative},
    )
