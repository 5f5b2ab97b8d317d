"""Long text stands in the prompt as a label. TextArea would wrap all of it again for each key."""

import re

from octitui.display import count

FOLDED_CHARACTERS, _KEPT_SPACE = 10_000, 100
_LABEL = re.compile(r"\[paste \d+: [\d,]+ \w+\]")


class Pastes:
    def __init__(self) -> None:
        self._by_label: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """What was pasted before gets its label back, so that the words around it can be edited."""
        if len(text) <= FOLDED_CHARACTERS:
            return text
        folded = text
        for label, paste in reversed(self._by_label.items()):
            folded = folded.replace(paste, label)
        if len(folded) <= FOLDED_CHARACTERS and self.unfold(folded) == text:
            return folded
        # Sending strips a message, so the space around a paste is kept out of it.
        paste = text.strip() if len(text) - len(text.strip()) < _KEPT_SPACE else text
        lines = paste.count("\n") + 1
        size = count(lines, "line") if lines > 1 else count(len(paste), "character")
        self._by_label[label := f"[paste {len(self._by_label) + 1}: {size}]"] = paste
        return text.replace(paste, label, 1)

    def unfold(self, text: str) -> str:
        return _LABEL.sub(lambda found: self._by_label.get(found[0], found[0]), text)

    def label_at_the_end(self, text: str) -> str:
        return next(filter(text.endswith, self._by_label), "")
