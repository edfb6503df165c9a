"""The words around a printed `name: value` that tell it from others of the same name."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from doe_ml.study.splits import SPLIT_WORDS, split_of

_SPLIT = "|".join(SPLIT_WORDS)
_FILLER = r"set|data|split|phase|results?|metrics|avg|average|mean|fold|step|[\d/]+"
# `val loss:`, `[val]`, `Test set:`, `val fold 1 acc:` or `phase=val`, but not `training is over,`.
_LABEL = re.compile(
    rf"(?i)(?<![\w./@-])({_SPLIT})(?![\w./@-])(?!['\"]? *: *[-+.\d])"
    rf"(?=(?:\s+(?:{_FILLER})){{0,6}}(?:\s*[\])|:>,'\"-]|\s+epoch\b)"
    r"|(?:\s+[\w./@-]++){1,5}\s*[=:])"
)
_LABEL_AFTER = re.compile(rf"(?i)\s*(?:\(|\[|on (?:the )?)({_SPLIT})(?: set| data)?(?:[)\]]|\b)")
_HEADING = re.compile(
    rf"(?i)[\W_]*+(?:(?:final|running|starting|start|evaluating|results|on|the|epoch|\d++)\W++)*"
    rf"({_SPLIT})(?:\W++(?:{_FILLER}|epoch))*[\W_]*+"
)
_LONGEST_HEADING = 200  # characters
_WORD_BEFORE = re.compile(r"(?<![^\s,;|(\[])([Tt]op \d+|[^\W\d][\w@-]*) +$")
_SAYS_NOTHING = re.compile(
    rf"(?i){_FILLER}|epoch|final|best|current|new|info|debug|warning|an?|the|with|and|of|is|has"
)
COUNTER = re.compile(r"(?i)\b(?:epoch|step|iter|iteration|batch)[\s:=\[]*\d")


class Name(NamedTuple):
    """`val top5 acc` has the split `val`, the kind `top5` and the bare name `acc`."""

    split: str
    kind: str
    bare: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def answers_to(self, name: str) -> bool:
        """Whether `name` is this one with a label left out."""
        return name in (self.bare, f"{self.split} {self.bare}", f"{self.kind} {self.bare}")


class Labeller:
    """Labels the lines of one program in turn, as a heading holds for the lines below it."""

    def __init__(self) -> None:
        self._heading, self._heading_used = "", False

    def see_text(self, line: str) -> None:
        """Take a line without metrics: a heading begins a section, and a new epoch ends it."""
        if len(line) < _LONGEST_HEADING and (heading := _HEADING.fullmatch(line)):
            self._heading, self._heading_used = heading[1], False
        else:
            self._end_section(line)

    def names(self, line: str, pairs: Sequence[re.Match[str]]) -> Iterator[Name]:
        """The whole name of each pair, whose first group is its bare name."""
        self._end_section(line)
        self._heading_used = True
        splits = [one or self._heading for one in _splits(line, pairs)]
        # A name that was asked for may hold its labels, so only last words compare.
        keys = [(one, *pair[1].split()[-1:]) for one, pair in zip(splits, pairs, strict=True)]
        counts, claimed = Counter(keys), set()
        for split, key, pair in zip(splits, keys, pairs, strict=True):
            found = _WORD_BEFORE.search(line, max(pair.start() - 40, 0), pair.start())
            word = found[1] if found else ""
            if split_of(pair[1]):
                yield Name("", word if key in claimed and not split_of(word) else "", pair[1])
                claimed.add(key)
            elif word and word == split:
                yield Name(split, "", pair[1])
                claimed.add(key)
            elif key in claimed and not word:
                yield Name("", "", pair[1])
            else:
                needed = counts[key] > 1 or (split and word.lower() == "best")
                yield Name(
                    split, word if needed or not _SAYS_NOTHING.fullmatch(word) else "", pair[1]
                )

    def _end_section(self, line: str) -> None:
        ends = self._heading and self._heading_used and COUNTER.search(line)
        if ends and split_of(self._heading) != "train":
            self._heading = ""


def last_label(line: str) -> str:
    """The split that holds at the end of a line, if any."""
    return ["", *_LABEL.findall(line)][-1]


def _splits(line: str, pairs: Sequence[re.Match[str]]) -> list[str]:
    """A label holds until the line's next one, or back to the one before if labels follow."""
    label, found = "", []
    if (last := _LABEL_AFTER.match(line, pairs[-1].end())) and ":" not in line[last.end() :]:
        for pair in reversed(pairs):
            after = _LABEL_AFTER.match(line, pair.end())
            found.append(label := after[1] if after else label)
        return found[::-1]
    labels = deque(_LABEL.finditer(line))
    for pair in pairs:
        while labels and labels[0].start() <= pair.start():
            label = labels.popleft()[1]
        found.append(label)
    return found
