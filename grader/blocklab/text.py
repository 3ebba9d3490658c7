"""Text in the course's two languages, and catalogues of it."""

import locale
import os
import re
import tomllib
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct, convert

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
# Control characters and direction overrides, which a terminal or a page would act on, and what UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Text(Struct, frozen=True, forbid_unknown_fields=True):
    """One thing said in English and in Chinese."""

    en: str
    zh: str

    def __getitem__(self, language: Language) -> str:
        return self.zh if language == "zh" else self.en

    def format(self, **values: object) -> "Text":
        """Fill in `{name}` fields. A value that is itself a Text follows the language."""

        def fill(language: Language) -> str:
            return self[language].format(**{k: v[language] if isinstance(v, Text) else v for k, v in values.items()})

        return Text(fill("en"), fill("zh"))


def lines(*parts: Text | None) -> Text:
    """The parts that are present, one to a line."""
    present = [part for part in parts if part]
    return Text("\n".join(part.en for part in present), "\n".join(part.zh for part in present))


def printable(text: str) -> str:
    """With each character that would not be shown as itself written as its escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def language_of(tag: str) -> Language:
    """The course language for a locale or a language tag, such as `zh_CN.UTF-8` or `en-GB`."""
    return "zh" if tag.strip().lower().startswith("zh") else "en"


def locale_language() -> Language:
    named = (os.environ.get(name) for name in ("LC_ALL", "LC_MESSAGES", "LANG"))
    tag = next(filter(None, named), None) or locale.setlocale(locale.LC_CTYPE)
    return "zh" if tag.startswith("Chinese") else language_of(tag)  # Windows spells the language out


class Catalogue:
    """Messages by key, from TOML files that hold both languages side by side."""

    def __init__(self, *paths: Path) -> None:
        # Read as one document, so that a key in two files is an error.
        self.entries = convert(tomllib.loads("\n".join(path.read_text("utf-8") for path in paths)), dict[str, Text])

    def __call__(self, key: str, /, **values: object) -> Text:
        return self.entries[key].format(**values)


say = Catalogue(Path(__file__).with_name("messages.toml"))
