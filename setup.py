"""Builds the native layer. Everything else about the package is in pyproject.toml.

Each `_native/<job>.pyx` becomes one extension. Its primitives, `_native/simd/<job>.c`, are compiled
once for each instruction set, and the processor's own is chosen at import.
"""

import compileall
import os
import shutil
import sysconfig
from pathlib import Path

import scipy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

NATIVE = Path("skcourse/_native")
SIMD = NATIVE / "simd"
SHARED = "skcourse._native._cython"  # Cython's own support code, built once for all the jobs
PLATFORM = sysconfig.get_platform()
IS_CHECKED = bool(os.environ.get("SKCOURSE_CHECKED"))  # with bounds checks and sanitizers
GENERATED = Path("build/checked" if IS_CHECKED else "build/cython")

# Never -march=native, as wheels travel, nor -ffast-math, which can turn subnormal numbers off.
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
VECTORISE = ["-O3", "-fopenmp-simd", "-fno-trapping-math", "-fno-math-errno", "-ffp-contract=fast"]
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if IS_CHECKED else []
# Only the primitives may fuse a · b + c, so that other sums round alike on every processor.
COMMON = ["-O1" if IS_CHECKED else "-O2", "-g0", "-ffp-contract=off", *SANITIZE]

NO_CLANG = """skcourse needs clang-cl, as Microsoft's own compiler cannot build its vector loops.
Open the Visual Studio Installer, choose Modify, then Individual components, and tick
"C++ Clang Compiler for Windows". Or run: winget install LLVM.LLVM
Then install skcourse again."""


def levels() -> dict[str, list[str]]:
    """The compiler's flags for each instruction set."""
    x86 = {"baseline": [], "avx2": AVX2, "avx512": AVX512}
    if PLATFORM.endswith("universal2"):  # one file for both kinds of Mac: flag only Intel's half
        return {
            level: [word for flag in flags for word in ("-Xarch_x86_64", flag)]
            for level, flags in x86.items()
        }
    return x86 if PLATFORM.endswith(("x86_64", "amd64")) else {"baseline": []}


def find_clang_cl(cl: str) -> str:
    """Visual Studio's own clang-cl, or one on the PATH, or the one that LLVM's installer leaves."""
    own = "Llvm/ARM64/bin" if PLATFORM.endswith("arm64") else "Llvm/x64/bin"
    folders = [tools / own for tools in Path(cl).parents if tools.name == "Tools"]
    folders += [*os.get_exec_path(), Path(os.environ.get("PROGRAMFILES", ""), "LLVM/bin")]
    if found := shutil.which("clang-cl", path=os.pathsep.join(map(str, folders))):
        return found
    raise PlatformError(NO_CLANG)


def declare_blas_int() -> Path:
    """Write blas_int.pxi, since SciPy names its BLAS's integer type only from 1.18 on."""
    declarations = Path(scipy.__file__).parent / "linalg/cython_blas.pxd"
    if "blas_int" in declarations.read_text(encoding="utf-8"):
        line = "from scipy.linalg.cython_blas cimport blas_int\n"
    else:
        line = "ctypedef int blas_int\n"
    path = GENERATED / "blas_int.pxi"
    if not path.exists() or path.read_text() != line:  # a new date would rebuild its users
        GENERATED.mkdir(parents=True, exist_ok=True)
        path.write_text(line)
    return path


class BuildWithPrimitives(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        super().run()
        if self.editable_mode:  # pip does this for every other kind of install
            compileall.compile_dir("skcourse", quiet=1)

    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":  # its headers and its linker stay in use
            if not self.compiler.initialized:
                self.compiler.initialize()
            self.compiler.cc = find_clang_cl(self.compiler.cc)
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        extension.extra_compile_args, extension.extra_link_args = self.spelled(COMMON), SANITIZE
        source = SIMD / f"{extension.name.rpartition('.')[2]}.c"
        for level, flags in levels().items() if source.exists() else ():
            extension.extra_objects += self.compiler.compile(
                [str(source)],
                output_dir=str(Path(self.build_temp, level)),
                macros=[("LEVEL", level)],
                extra_postargs=self.spelled(COMMON + VECTORISE + flags),
            )
        super().build_extension(extension)

    def spelled(self, flags: list[str]) -> list[str]:
        """clang-cl takes the flags of gcc and clang after a prefix."""
        prefix = "/clang:" if self.compiler.compiler_type == "msvc" else ""
        return [prefix + flag for flag in flags]


def extensions() -> list[Extension]:
    jobs = [
        Extension(
            f"skcourse._native.{path.stem}",
            [path.as_posix()],
            include_dirs=[str(SIMD)],
            depends=sorted(file.as_posix() for file in SIMD.iterdir()),
        )
        for path in sorted(NATIVE.glob("*.pyx"))
    ]
    return cythonize(
        [*jobs, Extension(SHARED, [(NATIVE / "_cython.c").as_posix()])],
        build_dir=GENERATED.as_posix(),
        include_path=[".", str(declare_blas_int().parent)],
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": IS_CHECKED,
            "initializedcheck": IS_CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    )


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildWithPrimitives})
