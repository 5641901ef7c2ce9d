"""A sample of each kind of script in tests/verdicts. Exact times are bench/verdicts.py's."""

from dataclasses import replace

import pytest

from tests.support import verdicts
from tests.support.tiers import long

# A busy machine stretches the script's own clock too, but unevenly.
WIDE = verdicts.Margins(step=0.5, phase=0.5, python=1.0, other_findings=True)
SAMPLES = [
    long("torch_critic_nested"),
    long("torch_state_dict_resume"),
    "torch_slow_rank",
    "lightning_costly_validation",
    "huggingface_resumed",
    "accelerate_save_state",
    long("deepspeed_zero2_accumulation"),
    long("tensorflow_checkpoint_manager"),
    long("keras_torch_pydataset"),
    "keras_slow_epoch_end",
    "jax_linen_logs_sometimes",
    "jax_multisteps",
]


def test_each_script_declares_what_it_expects():
    sampled = {each if isinstance(each, str) else each.values[0] for each in SAMPLES}
    assert sampled <= {verdicts.load(name).name for name in verdicts.names()}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_the_verdict_is_the_scripts_own(tmp_path, name):
    outcome = verdicts.run(verdicts.load(name), tmp_path, WIDE)
    assert outcome.misses == [], (tmp_path / "job.log").read_text()


@pytest.mark.slow
def test_a_slow_callback_is_no_evaluation_where_keras_puts_a_torch_model_in_that_mode(tmp_path):
    script = replace(verdicts.load("keras_slow_epoch_end"), env={"KERAS_BACKEND": "torch"})
    assert verdicts.run(script, tmp_path, WIDE).misses == [], (tmp_path / "job.log").read_text()
