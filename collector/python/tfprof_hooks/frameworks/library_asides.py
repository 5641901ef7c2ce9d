"""Follows the functions with which frameworks and trainers evaluate and save."""

from __future__ import annotations

import functools
import sys

from tfprof_hooks import registry
from tfprof_hooks.interpreter import inlining, interception, positions
from tfprof_hooks.recording.asides import CHECKPOINT, EVALUATION, Sign, Span
from tfprof_hooks.recording.rank import this_rank

_KERAS_2 = [f"{package}.engine.training:Model" for package in registry.KERAS_2]
_KERAS_TRAINERS = [
    *_KERAS_2,
    *(f"keras.src.backend.{backend}.trainer:Trainer" for backend in ("tensorflow", "jax", "torch")),
    # Older releases of Keras 3 have these names.
    "keras.src.backend.tensorflow.trainer:TensorFlowTrainer",
    "keras.src.backend.jax.trainer:JAXTrainer",
    "keras.src.backend.torch.trainer:TorchTrainer",
]
_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")

_EVALUATE = [
    *(f"{trainer}.evaluate" for trainer in _KERAS_TRAINERS),
    *(f"{package}.loops.evaluation_loop:_EvaluationLoop.run" for package in _LIGHTNING),
    "transformers.trainer:Trainer.evaluate",
    "transformers.trainer:Trainer._evaluate",
    "transformers.trainer:Trainer.predict",
    "deepspeed.runtime.pipe.engine:PipelineEngine.eval_batch",
]
# A step can use these too, as a GAN does for its fake batch.
_INFER = [
    f"{trainer}.{name}"
    for trainer in _KERAS_TRAINERS
    for name in ("predict", "predict_on_batch", "test_on_batch")
]
_SAVE = [
    *(
        f"{model}.{name}"
        for model in (*_KERAS_2, "keras.src.models.model:Model")
        for name in ("save", "save_weights")
    ),
    *(f"{package}.trainer.trainer:Trainer.save_checkpoint" for package in _LIGHTNING),
    *(
        f"{package}.callbacks.model_checkpoint:ModelCheckpoint._remove_checkpoint"
        for package in _LIGHTNING
    ),
    "accelerate.accelerator:Accelerator.save_state",
    "accelerate.accelerator:Accelerator.save_model",
    "accelerate.accelerator:Accelerator.save",
    "deepspeed.runtime.engine:DeepSpeedEngine.save_checkpoint",
    "flax.serialization:to_bytes",
    "flax.training.checkpoints:save_checkpoint",
    "keras.src.saving.saving_api:save_model",
    "lightning.fabric.fabric:Fabric.save",
    "safetensors.torch:save_file",
    "tensorflow.python.checkpoint.checkpoint:Checkpoint.save",
    "tensorflow.python.checkpoint.checkpoint:Checkpoint.write",
    "tensorflow.python.checkpoint.checkpoint_management:CheckpointManager.save",
    "tensorflow.python.saved_model.save:save",
    # These three are in TensorFlow before 2.10.
    "tensorflow.python.training.checkpoint_management:CheckpointManager.save",
    "tensorflow.python.training.tracking.util:Checkpoint.save",
    "tensorflow.python.training.tracking.util:Checkpoint.write",
    "torch.distributed.checkpoint:save",
    "torch.distributed.checkpoint:async_save",
    "transformers.modeling_utils:PreTrainedModel.save_pretrained",
    "transformers.trainer:Trainer._save_checkpoint",
    "transformers.trainer:Trainer.save_model",
    *(
        f"orbax.checkpoint:{kind}.{name}"
        for kind in (
            "Checkpointer",
            "AsyncCheckpointer",
            "StandardCheckpointer",
            "CheckpointManager",
        )
        for name in ("save", "wait_until_finished")
    ),
]
# Libraries use these for much else, such as to send an object to another rank.
_SAVE_IF_THE_SCRIPT_CALLS = [
    "joblib:dump",
    "numpy:save",
    "numpy:savez",
    "numpy:savez_compressed",
    "pickle:dump",
    "torch:save",
]


def _enter(kind: int, key: str, sign: Sign, *_: object) -> Span | None:
    return this_rank.asides.enter(kind, key, sign)


def _enter_from_script(kind: int, key: str, sign: Sign, *_: object) -> Span | None:
    caller = sys._getframe().f_back
    is_scripts = caller is not None and positions.is_scripts_file(caller.f_code.co_filename)
    return _enter(kind, key, sign) if is_scripts else None


_waiting = {
    target: functools.partial(enter, kind, target, sign)
    for targets, enter, kind, sign in (
        (_EVALUATE, _enter, EVALUATION, Sign.SURE),
        (_INFER, _enter, EVALUATION, Sign.WEAK),
        (_SAVE, _enter, CHECKPOINT, Sign.SURE),
        (_SAVE_IF_THE_SCRIPT_CALLS, _enter_from_script, CHECKPOINT, Sign.SURE),
    )
    for target in targets
}


def _follow_imported() -> None:
    for target in [each for each in _waiting if each.partition(":")[0] in sys.modules]:
        module, _, path = target.partition(":")
        found: object = sys.modules[module]
        # Asking a lazy module for a member could import more.
        for name in path.split("."):
            found = getattr(found, "__dict__", {}).get(name)
        enter = _waiting.pop(target)
        if interception.is_possible(found) and not interception.is_intercepted(found):
            inlining.around(found, enter, this_rank.asides.leave)


def hook(_: object) -> None:
    if _follow_imported not in this_rank.on_start:
        this_rank.on_start.append(_follow_imported)
