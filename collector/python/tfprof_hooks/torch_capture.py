"""PyTorch's ops, which the injected library records, and the modules that run them."""

from __future__ import annotations

import ctypes
import sys
import threading
import time
import weakref
from typing import Any

from . import dynamo, native, patching, releases
from .capture import Capture

_OPS_ALONE = 1


class _ModuleNames(dict[int, "tuple[int, int]"]):
    """The label and the path of each module, by its id, as handles of the library's."""

    def __init__(self, library: native.Library) -> None:
        self._keep = library.tfprof_keep_name
        self._watches: dict[int, Any] = {}

    def add(self, root: Any) -> tuple[int, int]:
        # These only stand in for the script's own module.
        own = root
        while type(own).__name__ in ("OptimizedModule", "DistributedDataParallel", "DataParallel"):
            own = own._modules.get("_orig_mod", own._modules.get("module"))
        own = root if own is None else own
        for suffix, module in own.named_modules():
            self._name(module, ".".join(filter(None, (type(own).__name__, suffix))))
        self._name(root, type(own).__name__)
        return self[id(root)]

    def _name(self, module: Any, path: str) -> None:
        key, kind = id(module), type(module).__name__
        if key not in self:
            label = kind if path == kind else f"{path} ({kind})"
            self[key] = (self._keep(native.text(label)), self._keep(native.text(path)))
            self._watches[key] = weakref.ref(module, lambda _: self._forget(key))

    def _forget(self, key: int) -> None:
        self.pop(key, None)
        self._watches.pop(key, None)


class TorchCapture(Capture):
    """Global hooks would be the public way to modules, but they make torch.compile start over."""

    path = "fast"

    def __init__(self, torch: Any, library: native.Library) -> None:
        self._module_class = torch.nn.Module
        self._original = original = torch.nn.Module._call_impl
        names = _ModuleNames(library)
        add_names = dynamo.opaque(torch, names.add)
        is_compiling = dynamo.is_compiling
        enter, leave = library.tfprof_enter_module, library.tfprof_leave_module

        def call_module(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return original(module, *args, **kwargs)
            call = enter(*(names.get(id(module)) or add_names(module) or (None, None)))
            try:
                return original(module, *args, **kwargs)
            finally:
                leave(call)

        self._call_module = call_module
        self._is_running = False
        self._compiling_since_ns = 0
        _captures.append(self)
        # It keeps the function that it finds.
        if hasattr(torch.nn.Module, "compile"):
            patching.patch_around(torch.nn.Module, "compile", self._unpatch, self._patch)
        self.hide_from_compiler()

    def hide_from_compiler(self) -> None:
        """A graph that was compiled with our function in place would depend on that."""
        dynamo.skip_own_frame(self._call_module)
        dynamo.watch_compiling(self._before_compiling, self._after_compiling)
        # If it was imported in a window, it took our function for PyTorch's own.
        for name, module in list(sys.modules.items()):
            saved = vars(module) if name.startswith("torch._dynamo.") else {}
            if saved.get("unpatched_nn_module_call_impl") is self._call_module:
                saved["unpatched_nn_module_call_impl"] = self._original

    def start(self) -> None:
        self._is_running = True
        self._patch()

    def stop(self) -> None:
        self._is_running = False
        self._unpatch()

    def _before_compiling(self, *_: object) -> None:
        self._compiling_since_ns = self._compiling_since_ns or time.time_ns()
        self._unpatch()

    def _after_compiling(self, *_: object) -> None:
        self._patch()
        if self._is_running and self._compiling_since_ns:
            native.load().tfprof_add_event(b"torch.compile", self._compiling_since_ns)
        self._compiling_since_ns = 0

    def _patch(self, *_: object) -> None:
        if self._is_running:
            self._module_class._call_impl = self._call_module

    def _unpatch(self, *_: object) -> bool:
        self._module_class._call_impl = self._original
        return True


_captures: list[TorchCapture] = []


def note_compiler() -> None:
    for capture in _captures:
        capture.hide_from_compiler()


def _use_observer(torch: Any, library: native.Library) -> int:
    results = []

    @ctypes.CFUNCTYPE(None)  # type: ignore[untyped-decorator]
    def run_ops() -> None:
        with torch.autograd.profiler.record_function("tfprof self-test"):
            torch.ones(1, device="cpu", requires_grad=True).neg()

    # A new thread has none of the script's modes, and counts its own autograd nodes.
    thread = threading.Thread(
        target=lambda: results.append(library.tfprof_use_torch_observer(run_ops))
    )
    thread.start()
    thread.join()
    return int(results[0])


def _choose(torch: Any, library: native.Library) -> tuple[Capture, str]:
    if library.tfprof_public_capture_only():
        return Capture(), "has no public path, so only steps are marked. Remove `capture: public`."
    is_tested = releases.of(torch.__version__) in releases.TORCH
    if not is_tested or not (found := _use_observer(torch, library)):
        return Capture(), (
            f"{'failed the self-test of' if is_tested else 'has not been tested with'} the capture "
            f"of ops, so only steps are marked. Use {releases.TORCH[0]} to "
            f"{releases.TORCH[-1]}, from PyPI or conda-forge."
        )
    remark = "is built so that its CPU memory cannot be followed. Use a build from PyPI for that."
    return TorchCapture(torch, library), remark if found == _OPS_ALONE else ""


def choose(library: native.Library) -> Capture:
    torch = sys.modules["torch"]
    capture, remark = _choose(torch, library)
    return capture.introduced(library, f"torch {torch.__version__}", remark)
