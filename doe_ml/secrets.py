"""Masking the secrets that a study, a failure's cause or a log may hold."""

import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import quote, unquote

MASK = "***"
SHORTEST_SECRET = 8  # a shorter hidden value, such as 1 or true, is not looked for elsewhere
SHORTEST_PASSWORD = 4  # but a password is, as a whole word

# How a name, or a word of it, ends. The `vague` words name ordinary things too.
_SECRET_NAME = re.compile(
    r"(?i)(token|secret|pass(word|wd|phrase)|credentials?|(api|access|secret|private)_?key"
    r"|(?<![a-z0-9])(?P<vague>secrets|creds|key|pass|pwd?|pat|auth|authorization|cookie|dsn"
    r"|webhook|signature|header|account))$"
)
_PASSWORD_NAME = re.compile(r"(?i)(pass(word|wd|phrase)?|pwd?|secret)$")
_ORDINARY_NAME = re.compile(
    r"(OLD)?PWD|(?i:(.*_)?((pad|[be]os|unk|sep|cls|mask|stop)_token|(for|back)ward_pass))"
)
_ABOUT_A_SECRET = re.compile(r"(?i)(account|header|signature)$")
_PATH = re.compile(r"(~|\.{0,2})/.*")
_PLAIN_NAME = re.compile(r"[A-Za-z][a-z]*([_./][a-z]+)*[_.]?\d{0,2}")
_ENVIRONMENT = re.compile(r"env(iron(ment)?)?|headers|prologue|directives")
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
_LOOKS_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20,}")


def printable(text: str) -> str:
    """Remove control codes and a URL's login from text that goes into a report."""
    return _LOGIN.sub(MASK, _CONTROL_CODES.sub("?", text))


def masked(study: Mapping[str, Any]) -> dict[str, Any]:
    """Mask a study's environments, its values named as secrets, and copies of those."""
    # A factor's name says nothing of secrets (env, pad_token), and its levels are the findings.
    public = {key: study[key] for key in ("factors", "baseline") if key in study}
    private = {key: value for key, value in study.items() if key not in public}
    mask = Masker(private, also=_hidden(private))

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
        value = mask(value)
        return _scrubbed(value) if by_name else printable(value)

    return {key: clean(value, False, key in private) for key, value in study.items()}


class Masker:
    """Masks URLs' logins, and the secrets that some mappings hold at any depth, in any text.

    Mask a text before cutting it short, as half a secret cannot be recognised.
    """

    def __init__(self, *sources: Mapping[str, Any], also: Iterable[str] = ()) -> None:
        found = {secret for source in sources for secret in _secrets("", dict(source))}
        found.update(text for text in also if len(text) >= SHORTEST_SECRET)
        # An error may quote a secret as Python or a URL spells it.
        found |= {
            spelt for one in found for spelt in (repr(one)[1:-1], quote(one, "", errors="replace"))
        }
        patterns = [
            re.escape(one) if len(one) >= SHORTEST_SECRET else rf"(?<!\w){re.escape(one)}(?!\w)"
            for one in sorted(found, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def __call__(self, text: str) -> str:
        text = self._pattern.sub(MASK, text) if self._pattern else text
        return _LOGIN.sub(MASK, text) if "://" in text else text

    def within(self, value: Any, name: str = "") -> Any:
        """A copy of JSON data with its secrets masked, however short they are."""
        if isinstance(value, dict):
            return {key: self.within(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item, name) for item in value]
        if _is_secret(name, value):
            return MASK
        return self(value) if isinstance(value, str) else value


def conceal_logins(text: str) -> str:
    """Put a stand-in for each URL's login, in text that must be read back whole."""
    return _LOGIN.sub(lambda login: _stand_in(login[0]), text) if "://" in text else text


def reveal_logins(text: str, source: str) -> str:
    """The inverse of `conceal_logins`, for the logins that `source` still holds."""
    for login in set(_LOGIN.findall(source)) if MASK in text else ():
        text = text.replace(_stand_in(login), login)
    return text


def _stand_in(login: str) -> str:
    return MASK + sha256(login.encode()).hexdigest()[:6]


def _secrets(name: str, value: Any) -> Iterator[str]:
    """The secrets within a value that are long enough to be told from ordinary text."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else ((name, item) for item in value)
        for key, item in items:
            yield from _secrets(str(key), item)
        return
    text = str(value)
    shortest = SHORTEST_PASSWORD if _PASSWORD_NAME.search(name) else SHORTEST_SECRET
    if len(text) >= shortest and _is_secret(name, value):
        yield text
    if "://" in text:
        for password in _URL_PASSWORD.findall(text):
            yield from _secrets("password", [password, unquote(password)])
        for key, item in _URL_PARAMETER.findall(text):
            yield from _secrets("token" if key == "sig" else key, item.replace("://", ""))


def _is_secret(name: str, value: Any) -> bool:
    """A cause must stay readable, so `sort_key` keeps a value that is a path or a plain name."""
    found = _SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    if not found or _ORDINARY_NAME.fullmatch(name) or value is None or isinstance(value, bool):
        return False
    text = str(value)
    if not isinstance(value, str) and len(text) < SHORTEST_PASSWORD:
        return False
    if not found["vague"] or _PASSWORD_NAME.search(name):
        return True
    if _ABOUT_A_SECRET.search(name):
        return not re.fullmatch(r"[a-z_.-]+\d*", text)
    return not (_PATH.fullmatch(text) or (_PLAIN_NAME.fullmatch(text) and not name.isupper()))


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
