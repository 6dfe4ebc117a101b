"""Credentials that their place gives away: a URL, a header, or the name that they are assigned to."""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from functools import cache

from learngate.events.privacy.escapes import unescape
from learngate.events.privacy.patterns import Hit, compiled
from learngate.events.privacy.placeholders import is_placeholder

RULES = ("url_password", "auth_header", "cookie", "password", "named_secret")
NAMES = {
    "pass": "pass(?:word|wd|phrase)?",
    "key": "key(?:_base)?",
    "token": "token",
    "secret": "secret",
    "auth": "auth",
    "pwd": "pwd",
    "credential": "credentials?",
    "sig=": "sig",
    "signature=": "signature",
}
"""How a telling name ends, by a literal that comes with it. One search each is far quicker than one alternation."""

_URL = r"://[^\s:/@\"]{0,128}+:([^\s/\"]{1,256})@[\w\[$<{]"
_CURL = r" (?:-u ?|--user[ =])[\"']?[\w.@-]{1,64}+:([^\s\"'`\\]{4,200})"

# These run on lower-cased text. Values sit in a lookahead, so that a harmless one cannot swallow the next name.
_ASSIGNED = (
    r"(?P<sign>[\"']\]?\s{0,40}+[:=]\s{0,40}+|(?:\*\*|`)?[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:)(?:\*\*)?)[ \t]{0,40}+"
    r"|>|(?<=--password) )"
    r"(?=\"(?P<double>(?:[^\"\\\r\n]|\\.|\"(?=\w)){4,200}+)|['`](?P<single>[^'`\r\n]{4,200}+)"
    r"|(?P<bare>(?:[^\s\"'`\\,;&<]|[,;&](?=\w)(?![\w. -]{1,32}+[=:])){4,200}+))"
)
_SCHEME = r"(bearer|basic)[ \t]{1,8}+([\w.~+/=-]{8,}+)"
_AUTHORIZATION = r"authorization[\"']?\]?[ \t]{0,8}+[:=][ \t]{0,8}+[\"']?(?:[a-z-]{3,12} )?([\w.~+/=:-]{8,}+)"
_COOKIE = r"cookie[\"']?[ \t]{0,8}+[:= ][ \t]{0,8}+[\"']?((?:[\w.-]{1,64}+=[^\s;\"'\\]*+(?:; ?)?)++)"

# A bare `key` is as often a dictionary's, a cache's or a public one.
_SECRET_KEY = (
    r"(?i:(?:api|secret|access|private|account|signing|encryption|master|subscription|auth|client|app|license|service)"
    r"[ _.-]?)$"
)
_HARMLESS_KEY = r"(?:PUBLIC|PUB|PUBLISHABLE|CACHE|PRIMARY|FOREIGN|PARTITION|SORT|IDEMPOTENCY|S3|OBJECT)_$"
# A call or an index; then an attribute, a constant, a path or a URL, which say where a secret is kept.
_CALL = r"[A-Za-z_][A-Za-z_.?:>-]*+(?:64|256)?[(\[](?:[\w.()\[\]-]*[)\]]|[a-z_.(]*)$"
_REFERENCE = r"[A-Za-z_]+(?:\??\.[A-Za-z_]\w*)+[!)}]*$|[A-Z]+(?:_[A-Z]+)+$|~?\.{0,2}/[a-z_.-]+/[\w./-]*$|\w+://"
_WORDS = (
    r"[\W_]*+(?:(?:[A-Z]?[a-z]{2,18}+(?![a-z])|[A-Z]{2,18}+(?![A-Z])|[a-zA-Z]\b)"
    r"(?:[_-]?\d{1,4}(?![A-Za-z0-9]))?[\W_]*+)++"
)


def in_urls(text: str) -> Iterator[Hit]:
    for pattern, mark in ((_URL, "://"), (_CURL, "curl ")):
        if mark in text:
            for match in compiled(pattern).finditer(text):
                # `host:8080?to=a@b` has a port, not a password.
                if not is_placeholder(match[1]) and not compiled(r"\d+[?#]").match(match[1]):
                    yield "url_password", *match.span(1)


def in_headers(text: str, lower: str) -> Iterator[Hit]:
    """`lower` is the text in lower case, with the same offsets."""
    if "bearer" in lower or "basic" in lower:
        for match in compiled(_SCHEME).finditer(lower):
            value = text[match.start(2) : match.end(2)]
            if _is_generated(value) if match[1] == "bearer" else not is_placeholder(_login_password(value) or ""):
                yield "auth_header", *match.span(2)
    if "authorization" in lower:
        for match in compiled(_AUTHORIZATION).finditer(lower):
            value = text[match.start(1) : match.end(1)]
            password = _login_password(value)
            if _is_generated(value) and not (password and is_placeholder(password)):
                yield "auth_header", *match.span(1)
    if "cookie" in lower:
        for match in compiled(_COOKIE).finditer(lower):
            for pair in compiled(r"=([^;]+)").finditer(text, *match.span(1)):
                if _is_generated(pair[1]):
                    yield "cookie", *pair.span(1)


def in_assignments(text: str, lower: str, name: str) -> Iterator[Hit]:
    for match in _assignment(name).finditer(lower):
        start, end = match.span(match.lastgroup or 0)
        if rule := _assigned(text, match, unescape(text[start:end])):
            yield rule, start, end


@cache
def _assignment(name: str) -> re.Pattern[str]:
    return compiled(f"(?P<name>{NAMES[name]}){_ASSIGNED}")


def _assigned(text: str, match: re.Match[str], value: str) -> str | None:
    name, sign = match["name"], match["sign"]
    before = text[max(0, match.start() - 16) : match.start()]
    env = sign == "=" and text[match.start() : match.end("name")].isupper()
    if name in ("password", "passwd", "passphrase", "pwd") or (name == "pass" and env and before.endswith("_")):
        # Only where the syntax says "literal" can a plain word be told from prose or a variable.
        literal = env or (match.lastgroup != "bare" and sign != ">") or (sign == "=" and before.endswith(";"))
        return "password" if _is_password(value, literal) else None
    if name == "pass":
        return "password" if not before[-1:].isalpha() and _is_generated(value) else None
    if name == "secret" and env and _is_password(value, literal=True):
        return "named_secret"
    if name.startswith("sig") and not (sign == "=" and before.lower().endswith(("?", "&", "x-amz-", "x-goog-"))):
        return None
    if name.startswith("key") and not compiled(_SECRET_KEY).search(before):
        harmless = not env or not before.endswith("_") or compiled(_HARMLESS_KEY).search(before)
        if harmless:
            return None
    return "named_secret" if _is_generated(value) else None


def _is_password(value: str, literal: bool) -> bool:
    if is_placeholder(value) or _is_code(value):
        return False
    if " " in value:
        # A passphrase, unless it reads as a label or a description.
        return literal and not compiled(r"(?i)pass|\b(?:the|a|an|of|to|for|is|be|or|at|in)\b|^\W|\W$").search(value)
    if literal:
        return value.isascii() or bool(compiled(r"\d").search(value))
    if _is_generated(value):
        return True
    return len(value) >= 6 and bool(compiled(r"[A-Za-z][!@#$%^*_-]?\d|\d[A-Za-z]|\w[!@#$%^]\w|^\d+$").search(value))


def _is_generated(value: str) -> bool:
    """Whether it looks made by a machine: long, unspaced, and not a phrase, a number or code."""
    return (
        len(value) >= 12
        and compiled(r"(?=[^A-Za-z]*+[A-Za-z])[!-~]++").fullmatch(value) is not None
        and not compiled(_WORDS).fullmatch(value)
        and not _is_code(value)
        and not is_placeholder(value)
    )


def _is_code(value: str) -> bool:
    return bool(compiled(_CALL).match(value) or compiled(_REFERENCE).match(value))


def _login_password(value: str) -> str | None:
    """The password, if this is `user:password` in base64, which no word after "basic" is."""
    try:
        _, colon, password = a2b_base64(value + "==").decode().partition(":")
    except ValueError:
        return None
    return password if colon and password.isprintable() else None
