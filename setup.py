"""Builds the native modules; everything else is in pyproject.toml."""

import os
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pybind11
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

NATIVE = Path("src/lt/_ext")
VECTOR_SOURCE = str(NATIVE / "simd" / "build.cpp")
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"]
# Not -ffast-math: these two only allow fused multiply-adds and an inline square root.
FLAGS += ["-ffp-contract=fast", "-fno-math-errno"]
# Appended last, for sanitisers and -Werror.
EXTRA_FLAGS = os.environ.get("LT_BUILD_FLAGS", "").split()
# The folder of the Windows Python to build for. Set it to build from another system.
WINDOWS_PYTHON = os.environ.get("LT_WINDOWS_PYTHON")
if not WINDOWS_PYTHON and sys.platform == "win32":
    if sysconfig.get_platform() != "win-amd64":
        raise SystemExit("On Windows, lt needs a 64-bit Python for x86-64.")
    WINDOWS_PYTHON = sys.base_prefix


def processor() -> str:
    """A text that holds the name of the target's architecture."""
    if WINDOWS_PYTHON:
        return "x86_64"
    architectures = set(re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", "")))
    target = " ".join(architectures) or sysconfig.get_platform()
    if len(architectures) > 1 or "universal" in target:
        raise SystemExit(
            "lt cannot be built as a universal binary, because its vector code differs by "
            'processor. Build one architecture: set ARCHFLAGS="-arch arm64" for Apple silicon, '
            'or ARCHFLAGS="-arch x86_64" for Intel.'
        )
    return target


def vector_builds() -> dict[str, list[str]]:
    """The instruction sets that simd/dispatch.cpp expects on the target, with their flags."""
    target = processor()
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
        rule = compiled.with_suffix(".d").read_text("utf-8").replace("\\\n", " ")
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
        self.link(ext, objects)

    def compile_one(self, ext: Extension, source: str, build: str, flags: list[str]) -> str:
        folder = os.path.join(self.build_temp, build)
        compiled = Path(*self.compiler.object_filenames([source], output_dir=folder))
        flags = ["-MMD", *flags, *ext.extra_compile_args]
        command, record = repr([self.tools(), flags]), compiled.with_suffix(".command")
        same_command = record.exists() and record.read_text("utf-8") == command
        if self.force or not (same_command and is_current(compiled)):
            print(f"compiling {source} ({build})\n", end="", flush=True)
            record.unlink(missing_ok=True)
            self.compile(source, folder, compiled, flags)
            record.write_text(command, "utf-8")
        return str(compiled)

    def tools(self) -> object:
        """Whatever, besides its flags, makes an object file out of date by changing."""
        return [getattr(self.compiler, name) for name in self.compiler.executables]

    def compile(self, source: str, folder: str, compiled: Path, flags: list[str]) -> None:
        self.compiler.compile([source], output_dir=folder, extra_postargs=flags)

    def link(self, ext: Extension, objects: list[str]) -> None:
        # This does nothing if no object is newer than the module.
        self.compiler.link_shared_object(
            objects,
            self.get_ext_fullpath(ext.name),
            extra_postargs=ext.extra_link_args,
            target_lang=ext.language,
        )


def windows_version() -> str:
    """Of the Python to build for, such as "311"."""
    header = Path(WINDOWS_PYTHON, "include", "patchlevel.h").read_text("utf-8")
    return "".join(re.findall(r"#define PY_(?:MAJOR|MINOR)_VERSION\s+(\d+)", header))


class BuildForWindows(BuildNative):
    """Uses the Clang in the ziglang package, on Windows or from any other system.

    MSVC has no vector extensions, and MinGW's GCC misaligns AVX values on the stack. The C++
    library is linked in, so the modules need only Python's DLL and Windows' own.
    """

    def clang(self, language: str | None, *arguments: str | Path) -> None:
        driver = "c++" if language == "c++" else "cc"
        # Without -O, this driver would add run-time checks.
        command = [sys.executable, "-m", "ziglang", driver, "-target", "x86_64-windows-gnu", "-O2"]
        subprocess.run([*command, *arguments], check=True)

    def tools(self) -> object:
        return [WINDOWS_PYTHON, windows_version(), version("ziglang")]

    def compile(self, source: str, folder: str, compiled: Path, flags: list[str]) -> None:
        compiled.parent.mkdir(parents=True, exist_ok=True)
        # Python's headers define MS_WIN64 only for MSVC.
        python = ["-DMS_WIN64", "-isystem", Path(WINDOWS_PYTHON, "include")]
        # The driver takes every level for -O2, and does not let AVX-512 imply its full width.
        flags = [*flags, "-Xclang", "-O3", "-fomit-frame-pointer"]
        flags += ["-mevex512"] if "-mavx512f" in flags else []
        outputs = ["-o", compiled, "-MF", compiled.with_suffix(".d")]
        self.clang(self.compiler.detect_language([source]), "-c", source, *python, *flags, *outputs)

    def link(self, ext: Extension, objects: list[str]) -> None:
        python = Path(WINDOWS_PYTHON, "libs", f"python{windows_version()}.lib")
        module = Path(self.get_ext_fullpath(ext.name))
        module.parent.mkdir(parents=True, exist_ok=True)
        # The linker leaves an import library beside its output, which must stay out of the wheel.
        linked = Path(self.build_temp, module.name)
        self.clang(
            ext.language, "-shared", "-s", *objects, python, *ext.extra_link_args, "-o", linked
        )
        linked.replace(module)

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + f".cp{windows_version()}-win_amd64.pyd"


class WheelForWindows(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return f"cp{windows_version()}", f"cp{windows_version()}", "win_amd64"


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

commands, options = {"build_ext": BuildNative}, {}
if WINDOWS_PYTHON:
    commands = {"build_ext": BuildForWindows, "bdist_wheel": WheelForWindows}
    # setuptools names its folders after the system that it runs on, not the one it builds for.
    options = {"build": {"build_base": f"build/win_amd64-{windows_version()}"}}

# The Makefile installs dependencies with this set, and then builds in place.
if os.environ.get("LT_SKIP_BUILD"):
    setup()
else:
    setup(
        ext_modules=[core, *cythonize([cholesky, online], build_dir="build/cython")],
        cmdclass=commands,
        options=options,
    )
