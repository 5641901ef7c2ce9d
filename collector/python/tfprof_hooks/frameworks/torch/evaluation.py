"""Finds evaluation in a PyTorch loop: by the model's mode, or by passes that take no gradient."""

from __future__ import annotations

import sys
import threading
import time
from types import FrameType
from typing import Any

from tfprof_hooks.frameworks.torch import FRAMEWORK, loaders
from tfprof_hooks.interpreter import inlining, interception, native, positions
from tfprof_hooks.recording import asides
from tfprof_hooks.recording.framework import Capture
from tfprof_hooks.recording.input_waits import Wait
from tfprof_hooks.recording.rank import this_rank
from tfprof_hooks.steps import counting

_asides, _waits = this_rank.asides, this_rank.input_waits
_library = native.load()


class _Modes:
    """From a module's `eval` to its `train`. As all submodules call that, it is hooked late."""

    def __init__(self) -> None:
        self._spans: dict[int, asides.Span] = {}
        self._training_data = 0
        self._is_in_window = False

    def set_in_window(self, is_in_window: bool) -> None:
        """In a window, the script's own `train(False)` counts as `eval` does."""
        self._is_in_window = is_in_window
        self._forget_ended()

    def leave_eval(self, module: object, is_whole: bool) -> None:
        if is_whole:
            self._begin(module, sys._getframe().f_back)
        self._forget_ended()

    def _begin(self, module: object, caller: FrameType | None) -> None:
        is_under_way = self._spans.get(id(module)) in _asides.open
        if caller is None or _asides.is_sure() or is_under_way:
            return
        # Keras leaves the model in that mode between all epochs, whether or not it validates.
        if counting.fits and not positions.is_scripts_file(caller.f_code.co_filename):
            return
        key = positions.identify(caller.f_code), caller.f_lasti
        span = _asides.enter(asides.EVALUATION, key, asides.Sign.STRONG)
        if span:
            self._spans[id(module)] = span

    def _enter_train(self, module: object, mode: object = True, *_: object, **__: object) -> None:
        if mode is True and id(module) in self._spans:
            _asides.leave(self._spans[id(module)])
            self._forget_ended()
        elif mode is False:
            caller = sys._getframe().f_back
            if caller is not None and positions.is_scripts_file(caller.f_code.co_filename):
                self._begin(module, caller)
        elif self._spans or not self._is_in_window:
            self._forget_ended()

    def note_pass(self) -> None:
        """A script often logs or plots before it calls `train` again."""
        for span in self._spans.values():
            span.last_pass_ns = time.time_ns()

    def _forget_ended(self) -> None:
        self._spans = {key: span for key, span in self._spans.items() if span in _asides.open}
        train = sys.modules["torch"].nn.Module.train
        if not (self._spans or self._is_in_window):
            interception.end(train)
        elif not interception.is_intercepted(train):
            inlining.around(train, self._enter_train, with_keywords=True)

    def enter_next_batch(self, iterator: object, *_: object) -> Wait | None:
        """A loop may call `train` only once it has its next batch."""
        if threading.get_ident() != _asides.thread:
            return None
        data = id(vars(iterator).get("_dataset"))
        if not _asides.open:
            self._training_data = data
        elif data == self._training_data and sys.modules["torch"].is_grad_enabled():
            for span in list(self._spans.values()):
                _asides.leave(span)
        if not _asides.open:
            loaders.note_batch(iterator)
        # Where PyTorch's ops are recorded, so is this wait.
        return None if this_rank.trainer in (None, FRAMEWORK) else _waits.enter("DataLoader")


class _WithoutGradients(Capture):
    """Optimizers and others turn gradients off many times in a step, so only windows look."""

    def __init__(self, torch: Any) -> None:
        modes = ("no_grad", "inference_mode", "set_grad_enabled")
        self._modes = [getattr(torch, name) for name in modes if hasattr(torch, name)]
        # The outermost block of the training thread, its start, and the passes before it.
        self._block = self._start_ns = self._passes = 0

    def start(self) -> None:
        self._block = 0
        _modes.set_in_window(True)
        for mode in self._modes:
            interception.around(mode.__enter__, self._enter, is_opaque=False)
            inlining.around(mode.__exit__, self._exit)

    def stop(self) -> None:
        _modes.set_in_window(False)
        for mode in self._modes:
            interception.end(mode.__enter__)
            interception.end(mode.__exit__)

    def _enter(self, block: object, *_: object) -> None:
        if self._block or threading.get_ident() != _asides.thread:
            return
        self._block, self._start_ns = id(block), time.time_ns()
        self._passes = _library.tfprof_count_forward_passes()

    def _exit(self, block: object, *_: object) -> None:
        if id(block) != self._block:
            return
        self._block = 0
        passes = _library.tfprof_count_forward_passes() - self._passes
        if not passes or _asides.is_sure() or sys.modules["torch"].is_grad_enabled():
            return
        _modes.note_pass()
        site = positions.site()
        # A block that a step has ended in is the training itself.
        if self._start_ns > _waits.step_end_ns and not (passes == 1 and _leads_to_update(site)):
            _asides.note_inference(site, asides.Sign.IN_WINDOWS, self._start_ns)


def _leads_to_update(site: positions.Site) -> bool:
    """As the pass does with which a diffusion model conditions itself in some of its steps."""
    update = _asides.update_site
    is_in_its_loop = positions.loops_around(site) == positions.loops_around(update)
    return is_in_its_loop and positions.comes_after(update, site)


_modes = _Modes()


def _enter_epoch(*_: object) -> Wait | None:
    this_rank.begin_epoch()
    return _waits.enter("a new DataLoader iterator")


def hook_loader(module: Any) -> None:
    # A `for` statement calls `__iter__` through its slot, so the function can stay plain.
    interception.around(module.DataLoader.__iter__, _enter_epoch, _waits.leave, is_opaque=False)
    _waits.follow(module._BaseDataLoaderIter.__next__, _modes.enter_next_batch)


def hook(torch: Any) -> None:
    inlining.around(torch.nn.Module.eval, lambda module, *_: module, _modes.leave_eval)
    this_rank.attachment.in_every_window.append(_WithoutGradients(torch))
