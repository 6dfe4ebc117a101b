"""Credentials that their shape gives away: providers' tokens, JWTs and private keys."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from learngate.events.privacy.patterns import Hit, compiled
from learngate.events.privacy.placeholders import is_marked


class Shape(NamedTuple):
    """One of the space-separated literal prefixes, then the body. A prefix that could end a word must `start` one."""

    rule: str
    prefixes: str
    body: str
    start: bool = False


_ALNUM = "[A-Za-z0-9]"
_URL64 = r"[\w-]"
# Keeps names such as `glpat-rotation-reminder-job` out of the shapes whose alphabet has hyphens.
_NO_SLUG = r"(?=[a-z_-]{0,40}[A-Z0-9])"
# These end in a letter or digit, yet a word starts after them: a percent escape and a colour code.
_SEPARATORS = ("%[0-9A-F]{2}", r"[\[;]\dm", r"[\[;]\d\dm")

# Lengths are lower bounds, because providers lengthen their tokens without notice.
SHAPES = (
    Shape("aws_access_key", "AKIA ASIA ABIA ACCA", rf"[A-Z0-9]{{16}}(?!{_ALNUM})", start=True),
    Shape("aws_bedrock_key", "ABSK bedrock-api-key-", r"[A-Za-z0-9+/]{100,}"),
    Shape("google_api_key", "AIza", _URL64 + "{35,}"),
    Shape("google_oauth", "ya29. GOCSPX-", _URL64 + r"[\w.-]{23,}(?<!\.)"),
    Shape("google_oauth", "1//0", _URL64 + "{40,}", start=True),
    Shape("azure_secret", "Q~", r"(?<=\dQ~)[\w~.-]{31,}"),
    Shape("alibaba_access_key", "LTAI", _ALNUM + "{16,}", start=True),
    Shape("digitalocean_token", "dop_v1_ doo_v1_ dor_v1_", "[0-9a-f]{64,}"),
    Shape("heroku_key", "HRKU-", _URL64 + "{36,}"),
    Shape("fly_token", "fm2_ fo1_", r"[\w+/-]{43,}", start=True),
    Shape("databricks_token", "dapi", "[0-9a-f]{32,}", start=True),
    Shape("supabase_key", "sbp_ sb_secret_", _NO_SLUG + _URL64 + "{30,}", start=True),
    Shape("vault_token", "hvs. hvb.", _NO_SLUG + _URL64 + "{24,}", start=True),
    Shape("terraform_token", ".atlasv1.", _URL64 + "{60,}"),
    Shape("tailscale_key", "tskey-", _NO_SLUG + _URL64 + "{30,}"),
    Shape("github_token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + "{36,}"),
    Shape("github_token", "github_pat_", _NO_SLUG + r"\w{60,}"),
    Shape(
        "gitlab_token",
        "glpat- gldt- glrt- glptt- glcbt- gloas- glagent- glsoat- glft- glimt- GR1348941",
        _NO_SLUG + _URL64 + r"{20,}(?:\.[0-9a-z]{2,9}){0,2}",
    ),
    Shape("atlassian_token", "ATATT3 ATCTT3 ATBB", r"[\w=-]{28,}", start=True),
    Shape("anthropic_key", "sk-ant-", _NO_SLUG + _URL64 + "{32,}"),
    Shape("openrouter_key", "sk-or-v1-", "[0-9a-f]{64,}"),
    Shape("openai_key", "sk-proj- sk-svcacct- sk-admin- sk-None-", _NO_SLUG + _URL64 + "{32,}", start=True),
    Shape("openai_key", "sk-", _ALNUM + "{32,}", start=True),
    Shape("huggingface_token", "hf_ api_org_", _ALNUM + "{34,}", start=True),
    Shape("groq_key", "gsk_", _ALNUM + "{48,}"),
    Shape("xai_key", "xai-", _ALNUM + "{60,}"),
    Shape("perplexity_key", "pplx-", _ALNUM + "{40,}"),
    Shape("replicate_token", "r8_", _ALNUM + "{37,}", start=True),
    Shape("nvidia_key", "nvapi-", _NO_SLUG + _URL64 + "{60,}"),
    Shape("langsmith_key", "lsv2_pt_ lsv2_sk_", "[0-9a-f]{32}[0-9a-f_]*"),
    Shape("pinecone_key", "pcsk_", _NO_SLUG + r"\w{50,}"),
    Shape("slack_token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", r"\d[A-Za-z0-9-]{19,}"),
    Shape("slack_webhook", "hooks.slack.com/", r"(?:services|workflows|triggers)/[A-Za-z0-9/]{40,}"),
    Shape("discord_webhook", "/api/webhooks/", r"\d{17,20}/[\w-]{60,}"),
    Shape("teams_webhook", ".office.com/webhook", r"[\w@/-]{100,}"),
    Shape("telegram_token", ":AA", r"(?<=\d{8}:AA)[\w-]{32,}"),
    Shape("twilio_key", "SK", rf"[0-9a-f]{{32}}(?!{_ALNUM})", start=True),
    Shape("sendgrid_key", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    Shape("mailchimp_key", "-us", r"(?<=[0-9a-f]{32}-us)\d{1,2}\b"),
    Shape("stripe_key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", _ALNUM + "{24,}", start=True),
    Shape("square_token", "sq0atp- sq0csp-", _URL64 + "{22,}"),
    Shape("square_token", "EAAA", rf"{_URL64}{{60}}(?![\w+/=-])", start=True),
    Shape("braintree_token", "access_token$", r"(?:production|sandbox)\$[0-9a-z]{16}\$[0-9a-f]{32}"),
    Shape("shopify_token", "shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]{32,}"),
    Shape("npm_token", "npm_", _ALNUM + "{36,}"),
    Shape("pypi_token", "pypi-AgE", _URL64 + "{50,}"),
    Shape("rubygems_key", "rubygems_", "[0-9a-f]{48,}"),
    Shape("nuget_key", "oy2", "[a-z0-9]{43,}", start=True),
    Shape("crates_token", "cio", rf"(?=[a-z]{{0,31}}[A-Z0-9]){_ALNUM}{{32}}(?![\w+/=-])", start=True),
    Shape("docker_token", "dckr_pat_ dckr_oat_", _URL64 + "{27,}"),
    Shape("artifactory_key", "AKCp cmVmdGtu", _ALNUM + "{56,}", start=True),
    Shape("linear_key", "lin_api_", _ALNUM + "{40,}"),
    Shape("notion_token", "ntn_", _ALNUM + "{40,}"),
    Shape("grafana_token", "glsa_ glc_", _NO_SLUG + r"[\w+/]{40,}", start=True),
    Shape("sentry_token", "sntrys_ sntryu_", r"[\w+/=]{60,}"),
    Shape("learngate_token", "lgt_", "[0-9a-f]{64,}"),
    Shape("private_key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58,}"),
    # The header stops where another token could start, so a run of `eyJ-` is crossed only once.
    Shape("jwt", "eyJ", r"(?:(?![_-]eyJ)[\w-]){10,}+\.[\w-]*+\.[\w-]{8,}(?:\.[\w-]+){0,2}", start=True),
    Shape("jwt", "eyJ", r"(?:(?![_-]eyJ)[\w-]){10,}+\.eyJ[\w-]{8,}+\.?(?![\w.-])", start=True),
)
RULES = (*(shape.rule for shape in SHAPES), "discord_token")

# A Discord bot token has no prefix, so the search starts from its first dot.
_DISCORD = r"\.(?<=[\w-]{23}\.)[\w-]{6}\.[\w-]{27,}"
_DISCORD_ID = r"(?<![\w-])[MNO][TDjz][\w-]{22,26}$"
# A header alone is talk about keys. The body follows any `Proc-Type:` or `Version:` lines.
_PRIVATE_KEY = (
    r"(?:BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}|PuTTY-User-Key-File-\d:)"
    r"(?:(?!BEGIN |PuTTY-|END )[\s\S]){0,300}?"
    r"(?P<body>[A-Za-z0-9+/]{32}[A-Za-z0-9+/=]*+(?:\s++[A-Za-z0-9+/=]{16,}+)*+)"
)


PRIVATE_KEY_CLUE = "PRIVATE KEY|PuTTY-"


def private_keys(text: str) -> Iterator[Hit]:
    for match in compiled(_PRIVATE_KEY).finditer(text):
        if not compiled("(?i)x{8}|example|your").search(match["body"][:32]):
            yield "private_key", *match.span()


def hits(text: str) -> Iterator[Hit]:
    for shape in SHAPES:
        for prefix in shape.prefixes.split():
            if prefix in text:
                yield from _shaped(text, shape, prefix)
    for match in compiled(_DISCORD).finditer(text):
        if bot := compiled(_DISCORD_ID).search(text, max(0, match.start() - 28), match.start()):
            yield "discord_token", bot.start(), match.end()


def _shaped(text: str, shape: Shape, prefix: str) -> Iterator[Hit]:
    # The boundary is checked after the prefix, so that the engine can search for a literal.
    pattern = literal = re.escape(prefix)
    if shape.start:
        glued = "".join(f"|(?<={lead}{literal})" for lead in _SEPARATORS)
        pattern += f"(?:(?<!{_ALNUM}{literal}){glued})"
    for match in compiled(pattern + shape.body).finditer(text):
        # Mailchimp's mark follows the secret, and a fingerprint must cover the secret.
        start = match.start() - (32 if shape.rule == "mailchimp_key" else 0)
        if not is_marked(text[start : match.end()]):
            yield shape.rule, start, match.end()


def clue() -> str:
    """A prefix and the start of a body, or else the mark of one of the two tokens that have no prefix."""

    def prefixes(start: bool) -> str:
        return "|".join(re.escape(each) for shape in SHAPES if shape.start == start for each in shape.prefixes.split())

    # Of the small letters, only the `m` that ends a colour code can come before the start of a word.
    return rf"(?:{prefixes(False)}|(?:^|[^a-ln-z])(?:{prefixes(True)}))[!-~]{{10}}|-us\d|\.[\w-]{{6}}\.[\w-]{{10}}"
