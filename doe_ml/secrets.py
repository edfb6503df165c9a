"""Masking the secrets that a study, a failure's cause or a log may hold."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from hashlib import sha256
from itertools import chain, islice
from typing import Any, Literal
from urllib.parse import quote, unquote

MASK = "***"
SHORTEST_SECRET = 8  # a shorter hidden value, such as 1 or true, is not looked for elsewhere
SHORTEST_PASSWORD = 4  # but a password is, as a whole word
MOST_EVIDENT = 1000  # in one text; each is then looked for in all of it

# These match a name in lower case, with `_` between its words. `vague` words name other things too.
_SECRET_WORD = re.compile(
    r"(token|secret|pass(word|wd|phrase)|credentials?|(api|access|secret|private)_?keys?"
    r"|(?<![a-z0-9])(?P<vague>secrets|creds|keys?|tokens|passwords|pass|pwd?|pat|auth"
    r"|authorization|cookie|dsn|webhook|signature|header))\d*(?![a-z0-9])"
)
_PASSWORD_NAME = re.compile(r"(?i)(pass(word|wd|phrase)?s?|pwd?|secret)_?\d*$")
_ORDINARY_NAME = re.compile(
    r"(.*_)?((pad|[be]os|unk|sep|cls|mask|stop|start|end|special)_tokens?"
    r"|((for|back)ward|first|second|low|high|band)_pass|(sort|metric|label|target|group|monitor)_keys?)"
    r"|(n|num|max|min)_.*|.*_(file|path|dir|sock|name|type)"
)
_ABOUT_A_SECRET = re.compile(r"(?i)(header|signature)$")
_PATH = re.compile(r"(~|\.{1,2})/.*|/[A-Za-z][a-z_.-]*\d{0,2}(/.*)?")
_PLAIN_NAME = re.compile(
    r"(?!(hf|sk|pk|gh[pousr]|glpat|xox.)[_-])"  # how services begin their keys
    r"[A-Za-z][a-z]{0,13}([_./-][A-Za-z][a-z]{0,13})*[_.]?\d{0,2}"
)
_SPECIAL_TOKEN = re.compile(r"<[^<>]{1,20}>|\[[A-Z]+\]")
_MAY_NAME_A_SECRET = re.compile(r"(?i)token|secret|pass|cred|key|pw|pat\b|auth|cookie|dsn|webhook")
_BEARER = re.compile(r"(?i)\bbearer +([^\s\"']+)")
_ENVIRONMENT = re.compile(r"env(iron(ment)?)?|headers|prologue|directives")
_STAND_IN = re.compile(r"\*{3}[\da-f]{6}")
_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_URL_PASSWORD = re.compile(r"://[^/\s:]*:([^/\s]+)@")
_URL_PARAMETER = re.compile(r"(?<=[?&])([\w-]+)=([^\s&\"']+)")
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
_SERVICE_KEY = re.compile(
    r"(?<![\w/.-])(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-)"
    r"(?=[\w-]{0,30}[A-Za-z0-9]{12})(?=[\w-]{0,99}[A-Z])[\w-]{20,}"
)
_KEY_LIKE = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{10}|[A-Za-z]{24}"
)
# What follows a telling word in `HF_TOKEN=x`, `'token': 'x'` or `--token x`.
_ASSIGNED = re.compile(
    r"""[\w.-]{0,40}+(?=(\\?["']?[ \t]?[=:][ \t]*+| +)"""
    r"""(?:\\?"([^"\\\n]{1,4096})|'([^'\n]{1,4096})|([^\s"',;&(){}\[\]<>]{1,4096})))"""
)
_NO_PASSWORD = re.compile(r"(?i)none|null|true|false|\d*\.\d+m?s?|\$.*")
_NAME_BEFORE = re.compile(r"[\w.-]*+$")
_LOOKS_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}")


def printable(text: str) -> str:
    """Remove control codes and a URL's login from text that goes into a report."""
    return _LOGIN.sub(MASK, _CONTROL_CODES.sub("?", text))


def masked(study: Mapping[str, Any]) -> dict[str, Any]:
    """Mask a study's environments, its values named as secrets, and copies of those."""
    # A factor's name says nothing of secrets (env, pad_token), and its levels are the findings.
    public = {key: study[key] for key in ("factors", "baseline") if key in study}
    private = {key: value for key, value in study.items() if key not in public}
    mask = Masker(private, also=(one for one in _hidden(private) if len(one) >= SHORTEST_SECRET))

    def clean(value: Any, hide: bool, by_name: bool) -> Any:
        if isinstance(value, dict):
            return {
                key: clean(item, hide or (by_name and _hides(key, item)), by_name)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [
                clean(item, hide or (by_name and _hides(name, item)), by_name)
                for name, item in _parts("", value)
            ]
        if hide or not isinstance(value, str):
            return MASK if hide else value
        value = mask(value)
        return _scrubbed(value) if by_name else printable(value)

    return {key: clean(value, False, key in private) for key, value in study.items()}


class Masker:
    """Masks secrets in any text: those that some mappings hold, and those that the text gives away.

    Mask a text before cutting it short, as half a secret cannot be recognised.
    """

    def __init__(self, *sources: Mapping[str, Any], also: Iterable[str] = ()) -> None:
        self.secrets = {secret for source in sources for secret in _secrets("", dict(source))}
        self.secrets.update(also)
        self._pattern = _any_of(self.secrets)

    def __call__(self, text: str) -> str:
        text = self._pattern.sub(MASK, text) if self._pattern else text
        if evident := _any_of(set(_evident(text))):
            text = evident.sub(MASK, text)
        return _LOGIN.sub(MASK, text) if "://" in text else text

    def within(self, value: Any) -> Any:
        """A copy of JSON data, with a stand-in for each text that holds a secret, however short."""
        return map_texts(
            value,
            lambda name, text: (
                _stand_in(text) if _is_secret(name, text) or self(text) != text else text
            ),
        )


def map_texts(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    """A copy of JSON data, in which `change(name, text)` has been applied at any depth."""
    if isinstance(value, dict | list):
        items = [map_texts(item, change, own) for own, item in _parts(name, value)]
        return dict(zip(value, items, strict=True)) if isinstance(value, dict) else items
    text = _as_text(name, value)
    return new if text and (new := change(name, text)) != text else value


def credentials(name: str, text: str) -> list[str]:
    """The parts of a named text that are keys or passwords beyond doubt, and so no settings."""
    # Half of a key's letters are capitals, unlike those of hf_BertForSequenceClassification.
    keys = (
        key for key in _SERVICE_KEY.findall(text) if sum(map(str.islower, key)) < 0.7 * len(key)
    )
    named = [
        (name, text),
        *_assigned(text),
        *(("password", p) for p in _URL_PASSWORD.findall(text)),
        *(("token", key) for key in (*keys, *_BEARER.findall(text))),
    ]
    return [
        item
        for key, item in named
        if _is_credential(key, item)
        and "{" not in item
        and (_kind(key) == "sure" or not (item.isalpha() or item.isdigit()))  # MULTI_PASS=greedy
    ]


def without_credentials(value: Any) -> Any:
    """A copy of JSON data that stays the same when a key or a password in it is replaced.

    Trial ids are made from it, so a later release must find the same keys.
    """
    return map_texts(value, lambda name, text: without_keys(text, name))


def without_keys(text: str, name: str = "", quoted: bool = False) -> str:
    """The same for one text. In Python code, only what is `quoted` is a value."""
    for credential in credentials(name, text):
        for mark in "\"'@" if quoted else [""]:
            text = text.replace(credential + mark, MASK + mark)
    return text


def names_a_secret(name: str) -> bool:
    """Whether a variable of this name may hold one."""
    return _kind(name) is not None


def reveal_within(value: Any, source: Any) -> Any:
    """The inverse of `Masker.within`, for the texts that the JSON data `source` still holds."""
    if isinstance(value, dict):
        return {key: reveal_within(item, source) for key, item in value.items()}
    if isinstance(value, list):
        return [reveal_within(item, source) for item in value]
    if isinstance(value, str) and value.startswith(MASK):
        return next((text for _, text in _texts("", source) if _stand_in(text) == value), value)
    return value


def conceal_logins(text: str) -> str:
    """Put a stand-in for each URL's login, in text that must be read back whole."""
    return _LOGIN.sub(lambda login: _stand_in(login[0]), text) if "://" in text else text


def without_logins(value: Any) -> Any:
    """The same for every text within JSON data."""
    text = json.dumps(value)
    return json.loads(conceal_logins(text)) if "://" in text else value


def reveal_logins(text: str, source: str) -> str:
    """The inverse of `conceal_logins`, for the logins that `source` still holds."""
    for login in set(_LOGIN.findall(source)) if MASK in text else ():
        text = text.replace(_stand_in(login), login)
    return text


def _any_of(secrets: set[str]) -> re.Pattern[str] | None:
    # An error may quote a secret as Python or a URL spells it.
    spelt = {s for one in secrets for s in (one, repr(one)[1:-1], quote(one, "", errors="replace"))}
    patterns = [
        re.escape(one) if len(one) >= SHORTEST_SECRET else rf"(?<!\w){re.escape(one)}(?!\w)"
        for one in sorted(spelt, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns)) if patterns else None


def _evident(text: str) -> Iterator[str]:
    """The secrets that a text shows to be such, by their own form or by the name before them."""
    found = chain(
        (key[0] for key in _SERVICE_KEY.finditer(text)),
        (token for token in _BEARER.findall(text) if _KEY_LIKE.search(token)),
        (
            item
            for name, item in _assigned(text)
            if _is_credential(name, item) or _is_secret_variable(name, item)
        ),
    )
    return islice(dict.fromkeys(found), MOST_EVIDENT)


def _assigned(text: str) -> Iterator[tuple[str, str]]:
    """Each name that may be a secret's, with the value that follows it."""
    position = 0
    while word := _MAY_NAME_A_SECRET.search(text, position):
        position = word.end()
        if rest := _ASSIGNED.match(text, position):
            start = _NAME_BEFORE.search(text[max(word.start() - 40, 0) : word.start()])
            name = (start[0] if start else "") + word[0] + rest[0]
            value = rest[2] or rest[3] or rest[4]
            position += len(value) * (len(value) > 200)  # or a flood is read over and over
            if rest[1].strip() or (name.startswith("--") and not value.startswith("-")):
                yield name, value


def _is_credential(name: str, value: str) -> bool:
    """A stricter test than `_is_secret`, for where a mistake would hide a setting or its change."""
    if MASK in value or not _is_secret(name, value):
        return False
    if _PASSWORD_NAME.search(name) and name not in ("pass", "Pass", "PASS"):
        return len(value) >= SHORTEST_PASSWORD and not _NO_PASSWORD.fullmatch(value)
    return bool(
        _SERVICE_KEY.fullmatch(value) or (_kind(name) == "sure" and _KEY_LIKE.search(value))
    )


def _is_secret_variable(name: str, value: str) -> bool:
    """Whether it reads like a secret of the environment, as `set -x` or `env` prints them."""
    plain = (
        MASK in value or len(value) < SHORTEST_SECRET or re.fullmatch(r"[\d.e+-]+|[a-z_]+", value)
    )
    return name.isupper() and not plain and _is_secret(name, value)


def _stand_in(login: str) -> str:
    if _STAND_IN.fullmatch(login):
        return login
    return MASK + sha256(login.encode(errors="replace")).hexdigest()[:6]


def _parts(name: str, value: dict[Any, Any] | list[Any]) -> Iterator[tuple[str, Any]]:
    """Each item, with the name that says most: its key, the option before it, or the whole's."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield name if _kind(name) and not _kind(str(key)) else str(key), item
    else:
        for before, item in zip([None, *value], value, strict=False):
            is_value = _is_option(before) and not _is_option(item)
            yield str(before) if is_value else name, item


def _is_option(item: Any) -> bool:
    return isinstance(item, str) and item.startswith("-") and "=" not in item


def _texts(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text at any depth, with its name."""
    if isinstance(value, dict | list):
        for own, item in _parts(name, value):
            yield from _texts(own, item)
    elif (text := _as_text(name, value)) is not None:
        yield name, text


def _as_text(name: str, value: Any) -> str | None:
    """Text as it is, and the digits of a password that YAML has read as a number."""
    if type(value) is int and _kind(name) and _PASSWORD_NAME.search(name):
        return str(value) if len(str(value)) >= SHORTEST_PASSWORD else None
    return value if isinstance(value, str) else None


def _secrets(name: str, value: Any) -> Iterator[str]:
    """The secrets within a value that are long enough to be told from ordinary text."""
    for own, text in _texts(name, value):
        for key, item in [(own, text), *_named_within(text)]:
            shortest = SHORTEST_PASSWORD if _PASSWORD_NAME.search(key) else SHORTEST_SECRET
            if len(item) >= shortest and _is_secret(key, item):
                yield item


def _named_within(text: str) -> Iterator[tuple[str, str]]:
    """The names and values in a URL, a header or a command line."""
    if "://" in text:
        for password in _URL_PASSWORD.findall(text):
            yield from (("password", password), ("password", unquote(password)))
        for key, item in _URL_PARAMETER.findall(text):
            yield "token" if key == "sig" else key, item
    yield from (("token", token) for token in _BEARER.findall(text))
    if _MAY_NAME_A_SECRET.search(text):
        for option, key, item in _NAMED.findall(text):
            if not item.startswith("--"):
                yield option or key, item.strip("\"'")


def _is_secret(name: str, value: Any) -> bool:
    """The one test for a secret. Under a vague name, a path or a plain name is none."""
    if not isinstance(value, str) or not (kind := _kind(name)) or _SPECIAL_TOKEN.fullmatch(value):
        return False
    if kind == "sure" or _PASSWORD_NAME.search(name):
        return True
    if _ABOUT_A_SECRET.search(name):
        return not re.fullmatch(r"[a-z_.-]+\d*", value)
    if _PATH.fullmatch(value) or re.fullmatch(r"[\d.e-]{1,12}", value):
        return False
    return name.isupper() or not _PLAIN_NAME.fullmatch(value)


@lru_cache(maxsize=4096)
def _kind(name: str) -> Literal["sure", "vague"] | None:
    """How plainly a name speaks of a secret. Words after the telling one make it vague."""
    words = "_".join(filter(None, _words(name)))
    found = list(_SECRET_WORD.finditer(words))
    if not found or name in ("PWD", "OLDPWD") or _ORDINARY_NAME.fullmatch(words):
        return None
    last = found[-1]
    return "vague" if last["vague"] or words[last.end() :].strip("_0123456789") else "sure"


def _words(name: str) -> list[str]:
    return re.split(r"[^a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _hides(key: str, value: Any) -> bool:
    """A report is for sharing, so beside secrets it leaves out accounts and whole environments."""
    if isinstance(value, dict | list) and any(map(_ENVIRONMENT.fullmatch, _words(key))):
        return True
    is_secret = _kind(key) and any(_is_secret(*one) for one in _texts(key, value))
    return bool(is_secret) or "account" in _words(key)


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
        if _hides(found[1] or found[2], found[3].strip("\"'")) and (
            value := re.match(_VALUE, text[found.end() :])
        ):
            text = text[: found.end()] + MASK + text[found.end() + value.end() :]
    return _LOOKS_RANDOM.sub(MASK, text)
