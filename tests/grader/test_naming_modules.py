"""Known mistakes in a module's `forward` are first tried on one shared module, which must not change what is named."""

import pytest
from sandboxes import write_lab

SOLUTION = """
import torch
from torch import nn

class Scale(nn.Linear):
    def __init__(self, width):
        super().__init__(width, width)
        self.calls, self.gain = 0, 2

    def forward(self, x):
        {keep}
        return super().forward(x) * self.gain + self.calls
"""
CHECKS = """
from blocklab.lab import check, randn, same, size

@check(trials=2)
def values(learner, reference):
    weights = {"weight": randn("D D"), "bias": randn("D")}
    theirs, ours = learner.Scale(size("D")), reference.Scale(size("D"))
    theirs.load_state_dict(weights), ours.load_state_dict(weights)
    for x in (randn("B D"), randn("B D")):
        same(theirs(x), ours(x))
"""
EDITS = {
    "spoils_the_module": ("return super", "self.bias.data += 1; return super"),
    "no_gain": (" * self.gain", ""),
    "no_super": ("super().forward(x)", "(x @ self.weight.T)"),
    "wrong_the_second_time": ("return super", "x = vars(self).setdefault('first', x); return super"),
    "built_wrong": ("0, 2", "0, 3"),
    "negated": ("return super", "return -super"),
    "raises": ("forward(x) *", "forward(x[:, 1:]) *"),
}


@pytest.mark.parametrize("keep", ["pass", "self.calls += 1"], ids=["plain", "counts its calls"])
@pytest.mark.parametrize("known", [list(EDITS), list(EDITS)[1:]], ids=["all", "none spoils"])
def test_each_is_named(bubblewrap_grader, tmp_path, keep, known):
    mistakes = "".join(
        f'[{name}]\nof = "Scale"\nen = "A"\nzh = "甲"\nedits = [{list(EDITS[name])}]\n' for name in known
    )
    lab = write_lab(tmp_path, CHECKS, SOLUTION.format(keep=keep), functions=["Scale"], mistakes=mistakes)

    def named(source):
        return bubblewrap_grader.grade(lab, source, seed=1).checks[0].mistake

    assert [named(mistake.apply(lab.solution)) for mistake in lab.mistakes.values()] == known
    assert named(lab.solution.replace("* self.gain", "* 7")) is None
