"""The wheel's build hook compiles the `.pyx` modules, each of which has a slower version in numpy.

DOVETAIL_COMPILE=yes makes a failure to compile an error, and `no` gives a wheel for every platform.
Without it, they are left out where there is no C compiler.
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy
from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.errors import BaseError, CCompilerError

# Fused multiply-adds would round differently from one processor to the next.
FLAGS = [] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off", "-fno-trapping-math"]


class CompileHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        wanted = os.environ.get("DOVETAIL_COMPILE", "")
        if wanted not in ("", "yes", "no"):
            raise ValueError(f"DOVETAIL_COMPILE is {wanted!r}; it may be yes or no")
        root, self._scratch = Path(self.root), TemporaryDirectory()
        packages = self.build_config.packages
        sources = sorted(path.relative_to(root) for name in packages for path in (root / name).rglob("*.pyx"))
        try:
            built = {} if wanted == "no" else _compile(sources, Path(self._scratch.name))
        except (BaseError, CCompilerError) as error:
            if wanted:
                raise
            self.app.display_warning(f"Dovetail will be slower, as its loops could not be compiled: {error}")
            built = {}
        if version == "editable":
            # What an earlier build left may no longer match its source.
            for source in sources:
                for suffix in ("so", "pyd"):
                    for old in (root / source.parent).glob(f"{source.stem}.*.{suffix}"):
                        old.unlink()
            for file, place in built.items():
                shutil.copy(file, root / place)
        elif built:
            build_data["force_include"] |= built
            build_data |= {"pure_python": False, "infer_tag": True}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _compile(sources: list[Path], scratch: Path) -> dict[str, str]:
    """Return each built file, with its place in the wheel."""
    extensions = [
        Extension(
            ".".join(source.with_suffix("").parts),
            [str(source)],
            include_dirs=["sim", numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
            extra_compile_args=FLAGS,
        )
        for source in sources
    ]
    options = {"build_dir": str(scratch / "c"), "compiler_directives": {"cdivision": True}, "quiet": True}
    modules = cythonize(extensions, **options)  # type: ignore[no-untyped-call]
    command = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
    command.build_lib, command.build_temp, command.parallel = str(scratch / "lib"), str(scratch / "o"), True
    command.ensure_finalized()
    command.run()
    return {file: Path(file).relative_to(command.build_lib).as_posix() for file in command.get_outputs()}
