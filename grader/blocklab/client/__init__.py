"""The learner's side, shared by the terminal and notebooks. None of it needs torch or the server's libraries."""

from pathlib import Path

from blocklab.text import Catalogue, Text

say = Catalogue(Path(__file__).with_name("messages.toml"))


class Trouble(Exception):
    """What was asked for cannot be done. The text says why, and what to do."""

    def __init__(self, text: Text) -> None:
        super().__init__(text.en)
        self.text = text
