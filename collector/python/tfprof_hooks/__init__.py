"""Hooks a framework when the script imports it. Standard library only, Python 3.7 and later.

Every Python process of the job runs this file and its imports, so none loads more until then.
"""

from __future__ import annotations

import _imp
import os
import sys
from _thread import get_ident

from tfprof_hooks import registry
from tfprof_hooks.script import logs_directory

# Importing typing would add milliseconds to the start of every Python process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    _Due = list[tuple[Sequence[registry.Hook], str, ModuleType]]

# While a thread imports a framework, the hooks wait here, as its version is not yet known.
_waiting: dict[int, _Due] = {}


def _run(hooks: Sequence[registry.Hook], name: str, module: ModuleType) -> None:
    try:
        for hook in hooks:
            # The module may have put another in its place.
            hook(sys.modules.get(name, module))
    except Exception as error:
        from tfprof_hooks.interpreter import guard

        if guard.is_from_signal_handler(error):
            raise
        print(
            f"tfprof: cannot hook {name} ({error!r}). The job runs as usual, but its profile may "
            "lack steps or events of that module. Use a version that docs/supported.md lists.",
            file=sys.stderr,
        )


def _run_after_import(due: _Due, imported: str) -> None:
    """Leaves out the modules whose import has been undone by an error."""
    due = [each for each in due if each[1] in sys.modules]
    for _, name, module in due:
        if name in registry.FRAMEWORKS:
            _run([registry.age_check(name, name == imported)], name, module)
    for each in due:
        _run(*each)


def _follow(loader: Any, name: str, hooks: Sequence[registry.Hook]) -> None:
    """The loader keeps its type, and has another `exec_module` until the named module runs."""
    original = loader.exec_module
    is_own = "exec_module" in vars(loader)

    def exec_module(module: ModuleType) -> None:
        # Some loaders serve many modules.
        is_awaited = module.__name__ == name
        if is_awaited and vars(loader).get("exec_module") is exec_module:
            del loader.exec_module
            if is_own:
                loader.exec_module = original
        is_outermost = is_awaited and name in registry.FRAMEWORKS and get_ident() not in _waiting
        if is_outermost:
            _waiting[get_ident()] = []
        try:
            original(module)
            if is_awaited and get_ident() in _waiting:
                _waiting[get_ident()].append((hooks, name, module))
            elif is_awaited:
                _run(hooks, name, module)
        finally:
            if is_outermost:
                _run_after_import(_waiting.pop(get_ident()), name)

    # Tracebacks and warnings leave out the frames that have this file name.
    hidden = "<frozen importlib._bootstrap>"
    _imp._fix_co_filename(exec_module.__code__, hidden)  # type: ignore[attr-defined]
    loader.exec_module = exec_module


class _Finder:
    """Runs the hooks on the module of their name, before the importer sees that module."""

    def __init__(self, hooks: Mapping[str, Sequence[registry.Hook]]) -> None:
        self._hooks = hooks

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._hooks:
            return None
        spec = self._find(name, path, target)
        loader = getattr(spec, "loader", None)
        if hasattr(loader, "exec_module") and type(getattr(loader, "__dict__", None)) is dict:
            _follow(loader, name, self._hooks[name])
        return spec

    def _find(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        # The agent's own tfprof.py serves, whether or not another is installed.
        if name == "tfprof":
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, f"{os.path.dirname(__path__[0])}/tfprof.py")
        # Only later finders are asked, as an earlier one may be delegating to this one.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                return spec
        return None


def install() -> None:
    hooks = registry.hooks()
    function = os.environ.get("TFPROF_STEP_FUNCTION")
    if function:
        from tfprof_hooks.script import step_function

        hooks.setdefault(function.partition(":")[0], []).append(step_function.watch(function))
    sys.meta_path.insert(0, _Finder(hooks))
    logs_directory.leave_to_script()
    if "TFPROF_ATTACH_EARLY" in os.environ:
        from tfprof_hooks.recording import early_attach

        early_attach.note_python()
