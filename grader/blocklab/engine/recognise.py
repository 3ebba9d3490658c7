"""Naming the mistake. A wrong name is worse than none, so a name is given only where one mistake explains it all."""

import functools

from blocklab.engine.program import Program
from blocklab.engine.replay import Replay
from blocklab.engine.trials import Check, Trial
from blocklab.lab.subject import Step


class Recogniser:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.mistakes = program.job.lab.mistakes
        self.imitation = functools.cache(program.imitation)
        self.named: list[str] = []

    def name(self, check: Check, trials: list[Trial], *, new: bool = True) -> str | None:
        """The known mistake that answers every call of these trials as the learner's code did.

        Without `new`, only the mistakes that earlier checks have named are tried.
        """
        first = next(trial for trial in trials if trial.failure)
        assert first.failure
        if first.failure.conclusive or not check.info.replay:
            symptom = first.failure.symptom
            return _only([name for name, known in self.mistakes.items() if symptom and known.symptom == symptom])
        # Failed trials go first, because they rule out most candidates.
        usable = [trial for trial in trials if not (trial.failure and trial.failure.conclusive)]
        evidence = sorted(usable, key=lambda trial: not trial.failure)
        # A mistake that an earlier check found also shows in the functions that call the faulty one.
        if (found := self._the_one(self.named, evidence)) or not new:
            return found
        called = {name for trial in trials for step in trial.steps for name in step.call.path}
        others = [name for name, known in self.mistakes.items() if known.of in called and not known.symptom]
        untried = [name for name in others if name not in self.named]
        if found := self._the_one(first.context.run(self.program.sift, untried, first.steps), evidence):
            self.named.append(found)
        return found

    def _the_one(self, names: list[str], evidence: list[Trial]) -> str | None:
        return _only([name for name in names if all(self._imitates(name, trial) for trial in evidence)])

    def _imitates(self, name: str, trial: Trial) -> bool:
        return trial.context.run(all, map(Replay(self.imitation(name)).matches, _in_telling_order(trial.steps)))


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None


def _in_telling_order(steps: list[Step]) -> list[Step]:
    """A trial ends at the call that failed, so that one goes first, unless it needs an object from an earlier call."""
    return steps if any(step.makes_objects for step in steps) else steps[::-1]
