"""Runs the code cells of a notebook in order, up to the first error. The file is not changed."""

import json
import linecache
import os
import sys
from importlib.util import find_spec
from types import ModuleType


def main(path: str) -> None:
    try:
        with open(path, encoding="utf-8") as file:
            cells = json.load(file)["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"Cannot read {path} as a notebook: {error!r}")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    (_run_in_ipython if find_spec("IPython") else _run_as_python)(sources)


def _run_in_ipython(sources: list[str]) -> None:
    """It knows the magics, and shows the value of each cell."""
    from IPython.terminal.interactiveshell import TerminalInteractiveShell
    from traitlets.config import Config

    config = Config({"HistoryManager": {"enabled": False}})
    shell = TerminalInteractiveShell.instance(config=config, simple_prompt=True, colors="nocolor")
    for source in sources:
        result = shell.run_cell(source, store_history=True)
        if not result.success:
            error = result.error_in_exec
            sys.exit(error.code if isinstance(error, SystemExit) else 1)


def _run_as_python(sources: list[str]) -> None:
    sys.modules["__main__"] = module = ModuleType("__main__")
    for number, source in enumerate(sources, start=1):
        name = f"<cell {number}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        try:
            code = compile(source, name, "exec")
        except SyntaxError as error:
            error.add_note("If this is a magic or a shell command, install IPython.")
            raise
        exec(code, vars(module))


if __name__ == "__main__":
    del sys.argv[0]
    main(sys.argv[0])
