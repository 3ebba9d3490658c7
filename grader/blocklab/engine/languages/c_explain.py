"""What gcc, clang and the sanitizers print, cut down to the learner's own line and said in plain words."""

import re

from blocklab.engine.languages.c_build import SOURCE
from blocklab.engine.values import Failure
from blocklab.text import Text, lines, say

# An escaped quote opens no string, or a line of them would be read to its end from each one.
COMMENT_OR_STRING = re.compile(r'//.*|/\*.*?(?:\*/|$)|(?<!\\)"(?:[^"\\]|\\.)*"')
_ERROR = re.compile(rf"(?m)^(?:{SOURCE}:(\d{{1,6}}):(\d{{1,6}})|.*?): (?:fatal )?error: (.*)\n?((?: .*\n?)*)")
_FRAME = re.compile(rf"(?m)^ +#\d+ \S+ in (\w{{1,80}}) \S*{SOURCE}:(\d{{1,6}})")
_NAME = r"'(?P<name>\w{1,80})'"
_MAX_FRAMES = 4
# By message, in order: what the first error says, in gcc's words or in clang's.
_COMPILE_ADVICE = [
    ("python-word", r"before '(?P<name>and|or|not)'"),
    ("python-word", r"'(?P<name>True|False|None|not|elif|def|range)' undeclared"),
    ("python-word", r"(?:unknown type name|declaration of function) '(?P<name>not|elif|def|range)'"),
    ("python-comment", r"stray '#'|invalid preprocessing directive"),
    ("power", r"operands to binary \^ \(have '(?:float|double)|argument of unary '\*' \(have '(?:int|float|double)'"),
    ("undeclared", rf"{_NAME} undeclared"),
    ("undeclared", rf"undeclared identifier {_NAME}"),
    ("unknown-function", rf"(?:implicit declaration of|call to undeclared)(?: library)? function {_NAME}"),
    ("unknown-type", rf"unknown type name {_NAME}"),
    ("arrow", r"is a pointer; did you mean to use '->'"),
    ("dot", r"invalid type argument of '->'|is not a pointer"),
    ("member", rf"no member named {_NAME}"),
    ("flat", r"subscripted value is"),
    ("index", r"array subscript is not an integer"),
    ("argument-count", r"too (?:few|many) arguments"),
    ("argument-type", r"incompatible type"),
    ("read-only", r"read-only|const-qualified"),
    ("signature", rf"conflicting types for {_NAME}"),
    ("twice", rf"(?:redefinition|redeclaration) of {_NAME}"),
    ("array-initialiser", r"variable-sized object may not be initialized"),
    ("header", r"No such file or directory|file not found"),
    ("brace-missing", r"at end of input|expected '\}'|function definition is not allowed here"),
    ("brace-extra", r"expected identifier or '\('|extraneous closing brace"),
    ("semicolon", r"expected (?:'.', )*(?:'.' or )?';'"),
    ("bracket", r"expected '[])]'"),
]
_UNDEFINED_ADVICE = [
    ("unset-pointer", r"0x(?:fe|aa){8}"),  # what the compiler fills an unset local with
    ("null", r"null pointer"),
    ("array-index", r"out of bounds for type"),
    ("zero", r"division by zero"),
    ("overflow", r"integer overflow"),
    ("array-size", r"variable length array bound"),
]


def compile_error(printed: str, source: str) -> tuple[str, Text, Text | None, int | None]:
    """The part to show, the error, advice on it, and its line. Later errors mostly follow from the first."""
    if not (error := _ERROR.search(printed)):
        return printed, say("compile-error", detail=printed[-300:]), None, None
    detail = re.sub(r" \[-W\S+\]$", "", error[3])[:300]
    line = int(error[1]) if error[1] else None
    key, advice = _advice(_COMPILE_ADVICE, detail)
    if key == "semicolon" and line and " before " in detail:
        line = _unfinished_line(source, line, int(error[2]))
    elif key in ("undeclared", "unknown-function", "unknown-type") and (name := re.search(_NAME, detail)):
        named = re.escape(name[0])
        note = rf"include '?(<\S+>)'? or .*declaration (?:of|for) {named}|{named} is defined in header '(<\S+>)'"
        header = re.search(note, printed)
        if header or name["name"] in ("INFINITY", "NAN", "M_PI"):
            advice = say("c-include", name=name["name"], header=(header[1] or header[2]) if header else "<math.h>")
    return error[0], say("compile-error", detail=detail), advice, line


def crash(printed: str) -> tuple[str, Failure | None]:
    """From a dead process's last words: what the learner printed and where the code was, and the fault."""
    if found := re.search(rf"(?:({SOURCE}):(\d{{1,6}}):\d+)?: runtime error: (.*)", printed):
        detail = re.sub(r"0x(?!(?:fe|aa){8})[0-9a-f]+", "0x…", found[3][:300])  # an address differs on every run
        text = lines(say("undefined", detail=detail), _advice(_UNDEFINED_ADVICE, detail)[1])
        if found[1]:
            return printed[: found.start()], Failure(text, int(found[2]), True, "undefined-behaviour")
        return printed, Failure(text, None, True, "undefined-behaviour")  # in a given function, which the output names
    if found := re.search(r"(?m)^\S*: symbol lookup error: .* undefined symbol: (\w{1,80})", printed):
        return printed[: found.start()], Failure(say("c-no-body", name=found[1]), conclusive=True)
    if not (found := re.search(r"==\d+==ERROR: AddressSanitizer: (?:attempting )?([\w-]{1,60})", printed)):
        return printed, None
    kind, report = found[1].removeprefix("dynamic-"), printed[found.start() :]
    frames = list(dict.fromkeys(_FRAME.findall(report.partition("\n\n")[0])))[:_MAX_FRAMES]
    own = re.sub(r"(?:AddressSanitizer:DEADLYSIGNAL\n)*(?:={65}\n)?$", "", printed[: found.start()])
    trace = "".join(f"{SOURCE}:{line}: in {function}\n" for function, line in frames)
    text = lines(say.entries.get(f"sanitizer-{kind}") or say("sanitizer", kind=kind), _particulars(kind, report))
    shown = own + ("\n" if own and trace and not own.endswith("\n") else "") + trace
    return shown, Failure(text, int(frames[0][1]) if frames else None, True, kind)


def _advice(table: list[tuple[str, str]], detail: str) -> tuple[str | None, Text | None]:
    for key, pattern in table:
        if found := re.search(pattern, detail):
            return key, say(f"c-{key}", **found.groupdict())
    return None, None


def _unfinished_line(source: str, line: int, column: int) -> int:
    """gcc notices a missing semicolon at the next word, which is often the first of a later line."""
    above = source.split("\n")[:line]
    if len(above) < line or above[-1].expandtabs()[: column - 1].strip():
        return line
    written = (number for number in range(line - 1, 0, -1) if COMMENT_OR_STRING.sub("", above[number - 1]).strip())
    return next(written, line)


def _particulars(kind: str, report: str) -> Text | None:
    if freed := _FRAME.search(report.partition("freed by thread")[2].partition("\n\n")[0]):
        return say("c-freed-at", line=freed[2])
    access = re.search(r"(?m)^(READ|WRITE) of size", report)
    place = re.search(r"(?m)^0x(\w{1,16}) is located .* (\d{1,12})-byte region \[0x(\w{1,16})", report)
    if kind != "heap-buffer-overflow" or not access or not place or not re.fullmatch("[0-9a-f]+", place[1] + place[3]):
        return None
    index, size = (int(place[1], 16) - int(place[3], 16)) // 4, int(place[2])
    return say("c-overrun", access=say(f"c-{access[1].lower()}"), index=index, size=size, count=size // 4)
