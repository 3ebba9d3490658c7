"""Making the calls that the learner's code answered to other code, to see whether it answers alike."""

from blocklab.engine.values import Backend, Call, Failure, Handle, Raised, Reply, Returned, labelled, transform
from blocklab.lab.compare import difference
from blocklab.lab.subject import Step

_RTOL = 2e-5  # well inside a check's own tolerance, and well outside float32 rounding


class Replay:
    """Of one trial."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._objects = {Handle(0): Handle(0)}  # the learner's, and this code's own in their place

    def answer(self, step: Step) -> Reply | None:
        call = step.call
        if step.takes_objects:
            call = Call(*transform(call, lambda leaf: self._objects[leaf] if isinstance(leaf, Handle) else leaf))
        elif call.target.number:
            call = Call(self._objects[call.target], *call[1:])
        try:
            return self._backend.perform(call)
        except Failure:
            return None

    def matches(self, step: Step) -> bool:
        if not alike(step.reply, reply := self.answer(step), step.meant_to_raise):
            return False
        if step.makes_objects:  # replies that are alike have the same places
            places = dict(labelled(reply, ""))
            self._objects |= {leaf: places[at] for at, leaf in labelled(step.reply, "") if isinstance(leaf, Handle)}
        return True


def alike(theirs: Reply | None, ours: Reply | None, meant_to_raise: bool = False) -> bool:
    match theirs, ours:
        case Returned(), Returned():
            if all(argument is None for argument in (*theirs.arguments, *ours.arguments)):
                return difference(theirs.value, ours.value, "", _RTOL, 0) is None
            return difference(list(theirs), list(ours), "", _RTOL, 0) is None
        case Raised(), Raised():
            # Where an exception was asked for, its wording is the learner's own.
            return theirs.types[0] == ours.types[0] and (meant_to_raise or theirs.message == ours.message)
    return False
