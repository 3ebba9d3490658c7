"""Numbers and words as an instructor types them into a form."""

import re
import unicodedata
from http import HTTPStatus
from typing import TypeVar

from blocklab.text import Text
from blocklab_server.errors import Problem
from blocklab_server.messages import say

T = TypeVar("T")


def number(text: str, label: Text, least: int, most: int) -> float | None:
    """To two decimals. A Chinese keyboard may type it in full-width digits, and its point as a full stop."""
    text = text.replace("\N{IDEOGRAPHIC FULL STOP}", ".")
    return _within(
        text, r"\d{1,9}(\.\d{0,2})?|\.\d{1,2}", least, most, say("entry_number", label=label, least=least, most=most)
    )


def per_cent(text: str, label: Text) -> float | None:
    """With no sign after it, 0.1 may mean a tenth."""
    digits, signs = re.subn(r"(?<=\d)\s?[%\uff05]$", "", text.strip())
    value = number(digits, label, 0, 100)
    if value and value < 1 and not signs:
        doubt = say("entry_share_or_per_cent", label=label, typed=f"{value:g}", share=f"{100 * value:g}")
        raise Problem(doubt, HTTPStatus.UNPROCESSABLE_ENTITY)
    return value


def whole_number(text: str, label: Text, least: int, most: int) -> int | None:
    value = _within(text, r"\d{1,9}", least, most, say("entry_whole_number", label=label, least=least, most=most))
    return None if value is None else int(value)


def required(value: T | None, label: Text) -> T:
    if value is None:
        raise Problem(say("entry_missing", label=label), HTTPStatus.UNPROCESSABLE_ENTITY)
    return value


def words(text: str, label: Text, most: int) -> str:
    text = required(text.replace("\r\n", "\n").strip() or None, label)
    if len(text) > most:
        raise Problem(say("entry_too_long", label=label, most=most), HTTPStatus.UNPROCESSABLE_ENTITY)
    return text


def _within(text: str, pattern: str, least: int, most: int, refusal: Text) -> float | None:
    if not (text := unicodedata.normalize("NFKC", text).strip()):
        return None
    if not (re.fullmatch(pattern, text, re.ASCII) and least <= float(text) <= most):
        raise Problem(refusal, HTTPStatus.UNPROCESSABLE_ENTITY)
    return float(text)
