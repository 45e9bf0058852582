"""Builds the native layer. Everything else about the package is in pyproject.toml.

Each `_native/<job>.pyx` becomes one extension. Its primitives, `_native/simd/<job>.c`, are compiled
once for each instruction set, and the processor's own is chosen at import.
"""

import compileall
import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("skcourse/_native")
SIMD = NATIVE / "simd"
SHARED = "skcourse._native._cython"  # Cython's own support code, built once for all the jobs
IS_X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
IS_CHECKED = bool(os.environ.get("SKCOURSE_CHECKED"))  # with bounds checks and sanitizers

# Never -march=native, as wheels travel, nor -ffast-math, which can turn subnormal numbers off.
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
LEVELS = {
    "unix": {"baseline": [], "avx2": AVX2, "avx512": AVX512},
    "msvc": {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]},
}
VECTORISE = {
    "unix": ["-O3", "-fopenmp-simd", "-fno-trapping-math", "-fno-math-errno", "-ffp-contract=fast"],
    "msvc": ["/O2", "/std:c11", "/openmp:experimental", "/fp:contract"],
}
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if IS_CHECKED else []
# Only the primitives may fuse a · b + c, so that other sums round alike on every processor.
COMMON = {
    "unix": ["-O1" if IS_CHECKED else "-O2", "-g0", "-ffp-contract=off", *SANITIZE],
    "msvc": [],
}


class BuildWithPrimitives(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        super().run()
        if self.editable_mode:  # pip does this for every other kind of install
            compileall.compile_dir("skcourse", quiet=1)

    def build_extension(self, extension: Extension) -> None:
        family = "msvc" if self.compiler.compiler_type == "msvc" else "unix"
        extension.extra_compile_args, extension.extra_link_args = COMMON[family], SANITIZE
        source = SIMD / f"{extension.name.rpartition('.')[2]}.c"
        levels = LEVELS[family] if IS_X86 else {"baseline": []}
        for level, flags in levels.items() if source.exists() else ():
            extension.extra_objects += self.compiler.compile(
                [str(source)],
                output_dir=str(Path(self.build_temp, level)),
                macros=[("LEVEL", level), *extension.define_macros],
                extra_postargs=COMMON[family] + VECTORISE[family] + flags,
            )
        super().build_extension(extension)


def extensions() -> list[Extension]:
    jobs = [
        Extension(
            f"skcourse._native.{path.stem}",
            [path.as_posix()],
            include_dirs=[str(SIMD)],
            define_macros=[("HAS_X86_LEVELS", str(int(IS_X86)))],
            depends=sorted(file.as_posix() for file in SIMD.iterdir()),
        )
        for path in sorted(NATIVE.glob("*.pyx"))
    ]
    return cythonize(
        [*jobs, Extension(SHARED, [(NATIVE / "_cython.c").as_posix()])],
        build_dir="build/checked" if IS_CHECKED else "build/cython",
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": IS_CHECKED,
            "initializedcheck": IS_CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildWithPrimitives})
