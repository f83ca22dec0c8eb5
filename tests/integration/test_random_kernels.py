"""The vectoriser against a plain evaluation, on kernels that nobody chose."""

import pytest
from harness import SealedDriver, python
from random_kernels import answerable


@pytest.mark.parametrize("seed", range(60))
def test_jit_equals_plain_evaluation(cuda, seed):
    kernel, expected = answerable(seed)
    assert kernel.run(cuda) == expected


@pytest.mark.parametrize("seed", range(60, 66))
def test_pack_equals_plain_evaluation(seed):
    kernel, expected = answerable(seed)
    assert kernel.run(SealedDriver()) == expected


@pytest.mark.full
@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "x86-64-v4"])
def test_many_more_on_each_target(target):
    source = "import random_kernels, sys; sys.exit(random_kernels.main())"
    python(source, 100, 300, env={"MICROCUDA_TARGET": target}, timeout=3600)
