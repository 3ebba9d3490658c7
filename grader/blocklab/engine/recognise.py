"""Naming the mistake. A wrong name is worse than none, so a name is given only where one mistake explains it all."""

import functools

from blocklab.engine.program import Program
from blocklab.engine.trials import Check, Trial
from blocklab.engine.values import Backend, Call, Failure, Handle, Raised, Reply, Returned, labelled, leaves, transform
from blocklab.lab.compare import difference
from blocklab.lab.subject import Step

_RTOL = 2e-5  # well inside a check's own tolerance, and well outside float32 rounding


class Recogniser:
    def __init__(self, program: Program) -> None:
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
        if not new and not self.named:
            return None
        called = {name for trial in trials for step in trial.steps for name in step.call.path}
        # Failed trials go first, because they rule out most candidates.
        usable = [trial for trial in trials if not (trial.failure and trial.failure.conclusive)]
        evidence = [_Evidence(trial) for trial in sorted(usable, key=lambda trial: not trial.failure)]
        # A mistake that an earlier check found also shows in the functions that call the faulty one.
        others = [name for name, known in self.mistakes.items() if known.of in called and not known.symptom]
        for candidates in (self.named, [name for name in others if new and name not in self.named]):
            alike = [name for name in candidates if all(each.fits(self.imitation(name)) for each in evidence)]
            if found := _only(alike):
                self.named = [*dict.fromkeys([*self.named, found])]
                return found
        return None


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None


class _Evidence:
    """One trial's calls and replies, made ready once for all the mistakes that will be held against them."""

    def __init__(self, trial: Trial) -> None:
        steps = [
            (step, _has_objects(step.call.args, step.call.kwargs), _has_objects(step.reply)) for step in trial.steps
        ]
        # A trial ends at the call that failed, so that one goes first, unless it needs an object from an earlier call.
        self.steps = steps if any(makes_objects for _, _, makes_objects in steps) else steps[::-1]

    def fits(self, mistake: Backend) -> bool:
        objects = {Handle(0): Handle(0)}  # the learner's, and the mistake's own in their place

        def ours(leaf: object) -> object:
            return objects[leaf] if isinstance(leaf, Handle) else leaf

        for step, takes_objects, makes_objects in self.steps:
            call = step.call
            if takes_objects:
                call = Call(*transform(call, ours))
            elif call.target.number:
                call = Call(objects[call.target], *call[1:])
            try:
                reply = mistake.perform(call)
            except Failure:
                return False
            if not _alike(step, reply):
                return False
            if makes_objects:  # the two replies are alike, so they have the same places
                places = dict(labelled(reply, ""))
                objects |= {leaf: places[at] for at, leaf in labelled(step.reply, "") if isinstance(leaf, Handle)}
        return True


def _has_objects(*values: object) -> bool:
    return any(isinstance(leaf, Handle) for leaf in leaves(values))


def _alike(step: Step, replayed: Reply) -> bool:
    match step.reply, replayed:
        case Returned() as theirs, Returned() as ours:
            if all(argument is None for argument in (*theirs.arguments, *ours.arguments)):
                return difference(theirs.value, ours.value, "", _RTOL, 0) is None
            return difference(list(theirs), list(ours), "", _RTOL, 0) is None
        case Raised() as theirs, Raised() as ours:
            # Where an exception was asked for, its wording is the learner's own.
            return theirs.types[0] == ours.types[0] and (step.meant_to_raise or theirs.message == ours.message)
    return False
