"""What must not leave with a report: the secrets that a study file may hold."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

MASK = "***"
SHORTEST_SECRET = 8  # a shorter hidden value, such as 1 or true, is not looked for elsewhere

_SECRET_WORD = re.compile(
    r"\w*(token|secret|pass(word|wd|phrase)|apikey|accesskey|credential)|secrets|credentials|creds"
    r"|key|pass|pwd?|pat|auth|authorization|cookie|dsn|webhook|signature|header|account"
)
_ENVIRONMENT = re.compile(r"env(iron(ment)?)?|headers|prologue|directives")
_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_CONTROL_CODES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s"'])+"""
_WHERE_SECRETS_STAND = re.compile(
    r"(://[^\s?]*\?)[^\s\"']+"  # a URL's query
    r"|(?i:\b((?:bearer|basic) +))[^\s\"']+"
    rf"|((?<![\w-])[A-Z][A-Z0-9_]+=)(?!\{{){_VALUE}"  # a variable of the environment
    r"|((?<!\S)(?:-u|--user)[ =])\S+:\S+"
)
_NAMED = re.compile(
    rf"""(?<![\w.-])(?:(-[\w.-]+)[ =]+|([\w.-]+)["']? ?[=:] *)(?=(?!\{{)({_VALUE}))"""
)
_LOOKS_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}")


def printable(text: str) -> str:
    """Any text on its way into a report: without control codes, or a URL's login."""
    return _LOGIN.sub(MASK, _CONTROL_CODES.sub("?", text))


def masked(study: Mapping[str, Any]) -> dict[str, Any]:
    """A study's plain data, without environments, values named as secrets, or copies of them."""
    # A factor's name says nothing of secrets (env, pad_token), and its levels are the findings.
    public = {key: study[key] for key in ("factors", "baseline") if key in study}
    private = {key: value for key, value in study.items() if key not in public}
    hidden = sorted({one for one in _hidden(private) if len(one) >= SHORTEST_SECRET}, key=len)

    def clean(value: Any, hide: bool, by_name: bool) -> Any:
        if isinstance(value, dict):
            return {
                key: clean(item, hide or (by_name and _hides(key, item)), by_name)
                for key, item in value.items()
            }
        if isinstance(value, list):
            flags = [False, *(by_name and _is_secret_option(item) for item in value)]
            return [clean(v, hide or flag, by_name) for v, flag in zip(value, flags, strict=False)]
        if hide or not isinstance(value, str):
            return MASK if hide else value
        for secret in reversed(hidden):
            value = value.replace(secret, MASK)
        return _scrubbed(value) if by_name else printable(value)

    return {key: clean(value, False, key in private) for key, value in study.items()}


def _words(name: str) -> list[str]:
    return re.split(r"[^a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _names_a_secret(name: str) -> bool:
    return any(map(_SECRET_WORD.fullmatch, _words(name)))


def _is_secret_option(item: Any) -> bool:
    return isinstance(item, str) and item.startswith("-") and _names_a_secret(item)


def _hides(key: str, value: Any) -> bool:
    several = isinstance(value, dict | list)
    return _names_a_secret(key) or (several and any(map(_ENVIRONMENT.fullmatch, _words(key))))


def _hidden(value: Any, hide: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _hidden(item, hide or _hides(key, item))
    elif isinstance(value, list):
        for item in value:
            yield from _hidden(item, hide)
    elif hide:
        yield str(value)


def _scrubbed(text: str) -> str:
    """Secrets within a command line or a URL. A `{factor}` is only a placeholder, and stays."""
    text = _WHERE_SECRETS_STAND.sub(lambda m: m[m.lastindex or 0] + MASK, printable(text))
    for found in reversed([*_NAMED.finditer(text)]):
        if _names_a_secret(found[1] or found[2]) and (
            value := re.match(_VALUE, text[found.end() :])
        ):
            text = text[: found.end()] + MASK + text[found.end() + value.end() :]
    return _LOOKS_RANDOM.sub(MASK, text)
