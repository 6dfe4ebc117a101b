"""Run the rules that a text could match, and report what they find without repeating it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from hashlib import sha256
from string import ascii_letters, ascii_lowercase, digits

from learngate.events.privacy import binary, passwords, terminal, tokens
from learngate.events.privacy.escapes import unescape
from learngate.events.privacy.patterns import Hit

RULES: tuple[str, ...] = tuple(dict.fromkeys((*tokens.RULES, *passwords.RULES, *binary.RULES, *terminal.RULES)))

# With every character that a token may hold turned into `a`, a search for a literal finds any long run of them.
_RUNS = bytes(ord("a" if chr(byte) in ascii_letters + digits + "_+/-" else " ") for byte in range(256))
_TOKEN_RUN = b"a" * 20
_BASE64_RUN = b"a" * binary.LINE
_HEX_RUN = b"a" * binary.HEX
_HEX_IDS = b"0123456789abcdef-\n"
# The same for ids, where any character that has no place in one stops being ASCII.
_WORDS = bytes(
    ord("a" if chr(byte) in ascii_lowercase + digits else " " if chr(byte) in "_-./#+[]\n" else "\xff")
    for byte in range(256)
)
_LONG_WORD = b"a" * 16


@dataclass(frozen=True, slots=True)
class Finding:
    """Something private, by rule, line (from 1) and a digest of the span. It never holds the text."""

    rule: str
    line: int
    fingerprint: str


def screen(text: str, allow: Collection[str] = ()) -> Finding | None:
    """A finding that is not allowed, if there is any. `allow` holds fingerprints or rule names."""
    if _only_ids(text):
        return None
    for view, (rule, start, end) in _hits(text):
        if rule not in allow and (fingerprint := _fingerprint(view[start:end])) not in allow:
            return Finding(rule, view.count("\n", 0, start) + 1, fingerprint)
    return None


def findings(text: str, allow: Collection[str] = ()) -> Iterator[Finding]:
    """Every finding that is not allowed, by line. A span that several rules match is reported under the first."""
    if _only_ids(text):
        return
    found: dict[tuple[int, str], str] = {}
    counted, position, line = text, 0, 1
    for view, (rule, start, end) in _hits(text):
        if rule in allow or (fingerprint := _fingerprint(view[start:end])) in allow:
            continue
        # Each rule moves forwards, so counting on from the last hit crosses the text once a rule, not once a hit.
        if view is not counted:
            counted, position, line = view, 0, 1
        line += view.count("\n", position, start) - view.count("\n", start, position)
        position = start
        found.setdefault((line, fingerprint), rule)
    for line, fingerprint in sorted(found, key=lambda place: place[0]):
        yield Finding(found[line, fingerprint], line, fingerprint)


def _only_ids(text: str) -> bool:
    """Whether it holds only the commonest strings: hex ids, or short lower-case words joined as in a path.

    Every token has a capital or a long unbroken run, and every other rule needs a space or some other mark.
    """
    data = text.encode("ascii", "replace")
    if not data.translate(None, _HEX_IDS):
        return len(data) < binary.HEX or data.translate(_RUNS).find(_HEX_RUN) < 0
    if " " in text:
        return False
    words = data.replace(b"::", b"/").translate(_WORDS)
    return words.isascii() and words.find(_LONG_WORD) < 0


def _hits(text: str) -> Iterator[tuple[str, Hit]]:
    plain = unescape(text) if "\\" in text else text
    for hits in _scans(plain, unescaped=True):
        for hit in hits:
            yield plain, hit
    # A backslash may be only a backslash, as in `domain\npm_...`, or may keep a quote inside a password.
    if plain is not text:
        for hits in _scans(text, unescaped=False):
            for hit in hits:
                yield text, hit


def _scans(text: str, unescaped: bool) -> list[Iterator[Hit]]:
    """The rules worth running. Each test here is a cheap condition that the rules behind it cannot match without.

    Rules that follow line breaks run only on `unescaped` text, where they see the whole of a span.
    """
    scans = []
    # One byte a character, so offsets hold; `str.lower` can change a text's length.
    data = text.encode("ascii", "replace")
    runs = data.translate(_RUNS)
    if runs.find(_TOKEN_RUN) >= 0:
        scans.append(tokens.hits(text))
        if unescaped and ("PRIVATE KEY" in text or "PuTTY-" in text):
            scans.insert(0, tokens.private_keys(text))
        if unescaped and runs.find(_BASE64_RUN) >= 0:
            scans.append(binary.in_blocks(text))
    colon = ":" in text
    if colon:
        if "@" in text or "curl " in text:
            scans.append(passwords.in_urls(text))
        if unescaped and ";base64," in text:
            scans.append(binary.in_data_uris(text))
    assigns = colon or "=" in text or ">" in text or "--password" in text
    if (assigns or " " in text or "\t" in text) and (unescaped or '\\"' in text):
        lower = data.lower().decode()
        if "bearer" in lower or "basic" in lower or (assigns and ("authorization" in lower or "cookie" in lower)):
            scans.append(passwords.in_headers(text, lower))
        if assigns:
            scans += [passwords.in_assignments(text, lower, name) for name in passwords.NAMES if name in lower]
    if unescaped and (
        "$" in text or "@" in text or ">" in text or "# " in text or "\x1b" in text or "\x9b" in text or "➜" in text
    ):
        scans.append(terminal.hits(text))
    return scans


def _fingerprint(span: str) -> str:
    # Without escapes and line breaks, so that a span has one fingerprint in a file, in JSON and with CRLF.
    plain = unescape(span).replace("\r", "").replace("\n", "")
    return sha256(plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()).hexdigest()[:16]
