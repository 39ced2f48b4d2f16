"""Keeping tokens and passwords out of all that is stored or shown.

A secret is a value under a key that says so, or a password within a URL. `${NAME}` refers to an
environment variable: the reference is stored, and only the environment gets the value.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from meta_mb.core.errors import UserError

WITHHELD = "<withheld>"
REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")

_WORDS = (
    r"(token|passw(or)?d|pass_?(phrase|code)|secret|credential"
    r"|(api|app|auth|access|private|secret|ssh|runner|signing|encryption|licen[cs]e)_?key"
    r"|(?<![a-z])(o?auth|authori[sz]ation|authentication|bearer|jwt|pwd|creds|cookie))"
)
_WORDS_FOR_TEXT = r"(?<![a-z])(?<!low_)(?<!high_)(?<!band_)(pass|pw|psk|pin_?code)_?$"
_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{10}|^(?=.*\d)\S{24}", re.IGNORECASE)
_ABOUT_A_SECRET = r"_(file|path|dir|type|mode|method|scheme|name|url|env|var)s?$"
_WITHIN_TEXT = re.compile(
    r"://[^/\s:@]*:(?P<login>[^/\s]+|(?!\d+/)[^\s@]+)(?=@)|https?://(?P<user>[^/\s:@]+)(?=@)"
    r"|\bBearer (?P<bearer>\S+)"
    rf"|(?i:{_WORDS})([\"']\s*:\s*[\"']|: +(?!Bearer ))(?P<field>[^\"'\r\n]+)"
    rf"|(?<!\S)--[\w-]*?(?i:{_WORDS}) +(?P<flag>[^-\s]\S*)"
    r"|(?<![\w-])(?P<key>[\w-]+)=(?P<value>[^&;\s/?]+[^&;\s?]*)"
)
_SHORTEST = 4  # a shorter secret cannot be told from the rest of a text
_seen: set[str] = set()


def without_secrets(value: Any) -> Any:
    """A nested JSON value as it may be stored or shown."""
    return _mapped(value, _withhold)


def expanded(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """An environment's arguments as it gets them, with the values of the variables they name."""
    if missing := [path for path, x in _leaves(kwargs) if isinstance(x, str) and WITHHELD in x]:
        example: Any = "..."
        for key in reversed(missing[0]):
            example = {key: example}
        names = ", ".join(dict.fromkeys(".".join(map(str, path)) for path in missing))
        raise UserError(
            f"the environment's argument {names} holds a secret, so it was not stored. Give it "
            f"again with --env-kwargs '{json.dumps(example)}' (env_kwargs= in Python), as the "
            'value itself or as "${NAME}" of an environment variable'
        )
    result = _mapped(kwargs, _expand)
    without_secrets(result)  # which remembers them
    return result


def differing_arguments(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """How two sets of an environment's arguments differ, in anything but their secrets."""

    def forms(key: str, value: Any) -> list[Any]:
        """A secret may be given as itself, or by a reference."""
        changes = (lambda x, _: x, _expand_if_set, _expand_to_any)
        return [without_secrets(_mapped({key: value}, change)) for change in changes]

    def shown(side: Mapping[str, Any], key: str) -> Any:
        return without_secrets({key: side[key]})[key] if key in side else "not given"

    return [
        f"env_kwargs.{key} ({shown(ours, key)} against {shown(theirs, key)})"
        for key in {**ours, **theirs}
        if key not in ours
        or key not in theirs
        or not any(x in forms(key, theirs[key]) for x in forms(key, ours[key]))
    ]


def redacted(text: str) -> str:
    """A text without the secrets that this process has seen."""
    for secret in sorted(_seen, key=len, reverse=True):
        if secret in text:
            # A short one may be part of an innocent word or number.
            edges = (r"(?<![^\W_])(?<!\d\.)", r"(?![^\W_]|\.\d)") if len(secret) < 8 else ("", "")
            text = re.sub(re.escape(secret).join(edges), WITHHELD, text)
    return text


def shown_cause(error: Exception) -> Exception | None:
    """The error to raise ours from, unless a traceback would then show a secret."""
    return error if redacted(str(error)) == str(error) else None


def _is_secret(key: object, value: object) -> bool:
    """`access_token` always is; `tokens` or `token_a` only for text; `token_file` never."""
    words = re.sub(r"[\W\d_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key))).lower()
    if words.endswith("token") and isinstance(value, int) and len(str(value)) < _SHORTEST:
        return False  # an index into a vocabulary
    if re.search(f"{_WORDS}_?$", words):
        return True
    if isinstance(value, str) and re.search(_WORDS_FOR_TEXT, words):
        return True
    if isinstance(value, str) and re.search("(?<![a-z])key_?$", words):  # not `obs_key="state"`
        return bool(_RANDOM.search(value))
    is_near = re.search(f"{_WORDS}s?(_|$)", words) and not re.search(_ABOUT_A_SECRET, words)
    return bool(is_near) and isinstance(value, str)


def _names_a_secret(item: object, is_pair: bool) -> bool:
    return isinstance(item, str) and (is_pair or item.startswith("-")) and _is_secret(item, None)


def _mapped(value: Any, change: Callable[[Any, tuple[Any, ...]], Any], *keys: Any) -> Any:
    """The value with each leaf changed. `change` also gets the keys above the leaf."""
    if isinstance(value, Mapping):
        return {key: _mapped(x, change, *keys, key) for key, x in value.items()}
    if type(value) in (list, tuple):
        # A command's flag, or the first of a pair, is the key of what follows it.
        names = [x if _names_a_secret(x, len(value) == 2) else None for x in (None, *value)]
        return type(value)(
            _mapped(x, change, *keys, *[name] * (name is not None))
            for name, x in zip(names, value, strict=False)
        )
    return change(value, keys)


def _leaves(value: Any, *keys: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each value that is no dict, with its keys. A list counts as its text: it is given whole."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(inner, *keys, key)
    else:
        yield keys, str(value) if isinstance(value, list | tuple) else value


def _withhold(value: Any, keys: tuple[Any, ...]) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        return value
    if isinstance(value, str):
        within = _WITHIN_TEXT.sub(_withhold_match, value)
        if REFERENCE.search(value) or not any(_is_secret(key, value) for key in keys):
            return within
    elif not any(_is_secret(key, value) for key in keys):
        return value
    _remember(str(value))
    return WITHHELD


def _withhold_match(match: re.Match[str]) -> str:
    secret = next(filter(None, match.group("login", "user", "bearer", "field", "flag", "value")))
    if REFERENCE.search(secret) or (match["key"] and not _is_secret(match["key"], secret)):
        return match[0]
    _remember(secret)
    return match[0].removesuffix(secret) + WITHHELD


def _expand(value: Any, keys: tuple[Any, ...]) -> Any:
    def variable(match: re.Match[str]) -> str:
        if (text := os.environ.get(match[1])) is None:
            raise UserError(
                f"the environment's argument {'.'.join(map(str, keys))} names the variable "
                f"{match[1]}, which is not set; set it with `export {match[1]}=...`"
            )
        if any(_is_secret(key, text) for key in (*keys, match[1])):
            _remember(text)
        return text

    return REFERENCE.sub(variable, value) if isinstance(value, str) else value


def _expand_if_set(value: Any, keys: tuple[Any, ...]) -> Any:
    if not isinstance(value, str):
        return value
    return REFERENCE.sub(lambda match: os.environ.get(match[1], match[0]), value)


def _expand_to_any(value: Any, keys: tuple[Any, ...]) -> Any:
    """Each reference as a text of its own, which is withheld wherever a secret would be."""
    return REFERENCE.sub(r"$(\1)", value) if isinstance(value, str) else value


def _remember(secret: str) -> None:
    if len(secret) >= _SHORTEST and secret not in WITHHELD:
        _seen.update({secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(secret, safe="")})
