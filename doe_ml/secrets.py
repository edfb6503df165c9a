"""Masking the secrets that a report's study file, or a failure's cause, may hold."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MASK = "***"
SHORTEST_SECRET = 8  # a shorter hidden value, such as 1 or true, is not looked for elsewhere

# How a name, or a word of it, ends. The `vague` words name ordinary things too.
_SECRET_NAME = re.compile(
    r"(?i)(token|secret|pass(word|wd|phrase)|credentials?|(api|access|secret|private)_?key"
    r"|(?<![a-z0-9])(?P<vague>secrets|creds|key|pass|pwd?|pat|auth|authorization|cookie|dsn"
    r"|webhook|signature|header|account))$"
)
_PATH_OR_NAME = re.compile(r"[/~.].*|[a-z_.-]+\d*")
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
    """Remove control codes and a URL's login from text that goes into a report."""
    return _LOGIN.sub(MASK, _CONTROL_CODES.sub("?", text))


def masked(study: Mapping[str, Any]) -> dict[str, Any]:
    """Mask a study's environments, its values named as secrets, and copies of those."""
    # A factor's name says nothing of secrets (env, pad_token), and its levels are the findings.
    public = {key: study[key] for key in ("factors", "baseline") if key in study}
    private = {key: value for key, value in study.items() if key not in public}
    hidden = set(_hidden(private))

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
        value = _without(hidden, value)
        return _scrubbed(value) if by_name else printable(value)

    return {key: clean(value, False, key in private) for key, value in study.items()}


def masked_error(text: str, variables: Iterable[tuple[object, object]]) -> str:
    """Mask a URL's login in an error, and the values of the variables that end as secrets do.

    A cause must stay readable, so PWD or `sort_key` keeps a value that is a path or a plain name.
    """
    secrets = (
        str(value)
        for name, value in variables
        if (found := _SECRET_NAME.search(str(name)))
        and not (found["vague"] and _PATH_OR_NAME.fullmatch(str(value)))
    )
    return _LOGIN.sub(MASK, _without(secrets, text))


def _without(secrets: Iterable[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK) if len(secret) >= SHORTEST_SECRET else text
    return text


def _words(name: str) -> list[str]:
    return re.split(r"[^a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _names_a_secret(name: str) -> bool:
    return any(map(_SECRET_NAME.search, _words(name)))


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
