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
    rf"(?i)(?<![\w./@-])({_SPLIT})(?![\w./@-])(?!['\"]? *: *(?!\d+%\|)[-+.\d])"
    rf"(?=(?:\s+(?:{_FILLER})){{0,6}}(?:\s*[\])|:>,'\"{{-]|\s+epoch\b)"
    r"|(?:\s+[\w./@-]++){1,5}\s*[=:])"
)
_LABEL_AFTER = re.compile(rf"(?i)\s*(?:\(|\[|on (?:the )?)({_SPLIT})(?: set| data)?(?:[)\]]|\b)")
_HEADING = re.compile(
    rf"(?i)[\W_]*+(?:(?:final|running|starting|start|evaluating|results|on|the|epoch|\d++)\W++)*"
    rf"({_SPLIT})(?:\W++(?:{_FILLER}|epoch))*[\W_]*+"
)
# `Validation performance:` or `Evaluating the model on the test data`, but not `Loading test data`.
_CAPTION = re.compile(r"(?i):$|\b(?:evaluat|testing|validating|scor|result|perform|metric|report)")
_AFTERWORD = re.compile(r"(?i)\b(?:improv|[di][en]creas|sav|finish|done|complet|wr[io]t|load|skip)")
_SPLIT_WORD = re.compile(rf"(?i)(?<![\w./@-])({_SPLIT})(?![\w/@-]|\.\w)")
_ASIDE = re.compile(r"\([^()]*\)")
_LONGEST_HEADING = 200  # characters
_WORD_BEFORE = re.compile(r"(?<![^\s,;|(\[])([Tt]op \d+|[^\W\d](?:[\w@-]|\.(?=\w))*)(:?) +$")
_SAYS_NOTHING = re.compile(
    rf"(?i){_FILLER}|epoch|final|best|current|new|info|debug|warning|an?|the|with|and|of|is|has"
)
_CLOSING = re.compile(r"(?i)done|finished|completed?|summary|scores?|total|overall|end|last|root")
_SAVED = re.compile(r"(?i)\b(?:sav(?:ed?|ing)|wr(?:ote|iting)|checkpointed)\b[^=:]{0,40}$")
COUNTER = re.compile(r"(?i)\b(?:epoch|step|iter|iteration|batch)[\s:=\[]*\d")


class Name(NamedTuple):
    """`val top5 acc` has the split `val`, the kind `top5` and the bare name `acc`."""

    split: str
    kind: str
    bare: str
    aside: bool = False  # the kind only says what was saved, as in `saved model acc`

    def __str__(self) -> str:
        return " ".join(filter(None, self[:3]))

    def answers_to(self, name: str) -> bool:
        """Whether `name` is this one with a label left out."""
        return name in (self.bare, f"{self.split} {self.bare}", f"{self.kind} {self.bare}")


class Labeller:
    """Labels the lines of one program in turn, as a heading holds for the lines below it."""

    def __init__(self) -> None:
        self._heading, self._heading_used = "", False
        self._caption = ""  # a looser heading, which holds only for the metrics right below it

    def see_text(self, line: str) -> None:
        """Take a line without metrics: a heading begins a section, and a new epoch ends it."""
        short = len(line) < _LONGEST_HEADING
        if short and (heading := _HEADING.fullmatch(line)):
            self._heading, self._heading_used = heading[1], False
            # What follows `Starting training` may be the closing summary.
            self._caption = heading[1] if split_of(heading[1]) != "train" or line[-1] == ":" else ""
            return
        self._end_section(line)
        if any(map(str.isalpha, line)):
            self._caption = _caption(line) if short else ""

    def record_label(self, prefix: str) -> str:
        """The split of a JSON object, from the text before it on its line or right above it."""
        return ["", *_LABEL.findall(prefix + "{")][-1] or self._caption

    def names(self, line: str, pairs: Sequence[re.Match[str]]) -> Iterator[Name]:
        """The whole name of each pair, whose first group is its bare name."""
        if len(line) < _LONGEST_HEADING and _HEADING.fullmatch(text := _ASIDE.sub("", line)):
            self.see_text(text)  # as in `Test set (n=500)`
        else:
            self._end_section(line)
            self._heading_used = True
        if any(own := _splits(line, pairs)):
            self._caption = ""
        splits = [one or self._caption or self._heading for one in own]
        # A name that was asked for may hold its labels, so only last words compare.
        keys = [(one, *pair[1].split()[-1:]) for one, pair in zip(splits, pairs, strict=True)]
        counts, claimed = Counter(keys), set()
        for split, key, pair in zip(splits, keys, pairs, strict=True):
            found = _WORD_BEFORE.search(line, max(pair.start() - 40, 0), pair.start())
            word = found[1] if found else ""
            # `Baseline: acc` tells two of a name apart, but `Done: acc` and `val: acc` do not.
            if found and found[2] and (split or _CLOSING.fullmatch(word) or COUNTER.search(line)):
                word = word if word == split else ""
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
                kind = word if needed or not _SAYS_NOTHING.fullmatch(word) else ""
                saved = _SAVED.search(line, max(pair.start() - 60, 0), pair.start())
                yield Name(split, kind, pair[1], aside=bool(kind and saved))

    def _end_section(self, line: str) -> None:
        if (self._heading or self._caption) and COUNTER.search(line):
            self._caption = ""
            if self._heading_used and split_of(self._heading) != "train":
                self._heading = ""


def _caption(line: str) -> str:
    """The held-out split that a sentence announces. `Evaluation on test` is the test split."""
    words = _SPLIT_WORD.findall(line)
    words = [word for word in words if not word.lower().startswith("eval")] or words
    held_out = [word for word in words if split_of(word) != "train"]
    announces = _CAPTION.search(line) and not _AFTERWORD.search(line)
    return held_out[0] if announces and len({*map(split_of, held_out)}) == 1 else ""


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
