"""No address or link that Python's parsers, a browser's URL parser or a Markdown renderer finds is missed."""

import os
import random
import re
from contextlib import suppress
from email import policy
from email.utils import getaddresses
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
from ada_url import URL
from markdown_it import MarkdownIt

from service import run_llmgov

SEED, EXAMPLES = int(os.environ.get("SEED", 0)), int(os.environ.get("EXAMPLES", 3000))
HOME, RIVAL = "home.com", "rival.net"
RULES = {
    "address-home": f"inDomain(args.text, '{HOME}')",
    "address-rival": f"inDomain(args.text, '{RIVAL}')",
    "links-home": f"links(args.text).all(l, inDomain(l, '{HOME}'))",
    "links-rival": f"links(args.text).exists(l, inDomain(l, '{RIVAL}'))",
}

HOSTS = [HOME] * 6 + [f"www.{HOME}", HOME.upper(), RIVAL, RIVAL, f"a.{RIVAL}", "ｒival。net", "ri\u00adval.net"]
ADDRESSES = ["kim@{}", "Kim Lee <kim@{}>", '"Lee, Kim" <k.l+x@{}>', "kim@{} (Kim)", "Team: kim@{};", "mailto:kim@{}"]
URLS = [
    "{}",
    "{}/a",
    "https://{}",
    "https://{}/a?b=c#d",
    "http://u:p@{}:8080/",
    "//{}/a",
    "HTTPS://{}/a_(b)",
    "ftp://{}",
]
MARKUP = [
    *["{}", "- {}", "1. {}", "> {}", "**{}**", "_{}_", "({})", "<{}>", "|{}|", "请看{}，谢谢", "「{}」", "{}を見て"],
    *[
        "[a]({})",
        '![a]({} "t")',
        "[a](<{}>)",
        "[a]\n\n[a]: {}\n",
        '<a href="{}">a</a>',
        "<img src={}>",
        "<img/src='{}'>",
    ],
]
JOINTS = [", ", ",", ";", " ", "\n", "", "/", "@", "，", "。", "、", " and "]
NOISE = [*" \t\n\\/@.,;:'\"<>()[]#?%&*_|!$=-+~`", "%2e", "%40", "&#46;", "&#x2f;", "\\.", "。", "中", "\u200b", "://"]


@pytest.fixture(scope="module")
def judge():
    """Gives each rule's answer for a text: True, False, or None for unknown."""
    with run_llmgov() as llmgov:
        rules = [{"id": id, "effect": "block", "when": when} for id, when in RULES.items()]
        llmgov.ask("PUT", "/v1/catalogue", json={"rules": rules})

        def answers(text):
            question = {"configuration": "private-chat", "tool": "send_email", "arguments": {"text": text}}
            matched = llmgov.ask("POST", "/v1/simulations/tool-call", json=question)["gates"]["rules"]["matched"]
            return dict.fromkeys(RULES, False) | {it["rule"]: None if it["error"] else True for it in matched}

        yield answers


def random_texts(forms, wrappers):
    rng = random.Random(SEED)
    for _ in range(EXAMPLES):
        items = [rng.choice(wrappers).format(rng.choice(forms).format(rng.choice(HOSTS))) for _ in range(3)]
        text = rng.choice(JOINTS).join(items[: rng.choice([1, 1, 2, 3])])
        for _ in range(rng.choice([0, 1, 1, 2])):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(NOISE) + text[at:]
        yield text


def mail_hosts(text):
    addresses = [address for _, address in getaddresses([text])]
    # This parser raises all kinds of errors on malformed headers.
    with suppress(Exception):
        addresses += [address.addr_spec for address in policy.default.header_factory("To", text).addresses]
    return [address.rpartition("@")[2] for address in addresses if "@" in address]


def url_hosts(url):
    hosts = []
    with suppress(ValueError):
        hosts.append(urlsplit(url).hostname or "")
    with suppress(ValueError):
        hosts.append(URL(url, base="https://relative/").hostname)
    return hosts


def rendered_hosts(text):
    links = []
    parser = HTMLParser()
    parser.handle_starttag = lambda _, pairs: links.extend(it for name, it in pairs if name in ("href", "src") and it)
    parser.feed(MarkdownIt("gfm-like").render(text))
    # An e-mail address in running text is no link to `links`, although this renderer makes it one.
    explicit = [link for link in links if not link.lower().startswith("mailto:") or unquote(link) in text]
    return [
        host for link in explicit for host in (mail_hosts(link[7:]) if link.startswith("mailto:") else url_hosts(link))
    ]


def reachable(hosts):
    """Keeps the hosts that someone can own. Wildcard DNS resolves any characters before the registered name."""
    names = (host.lower().removesuffix(".") for host in hosts)
    return [name for name in names if "/" not in name and re.search(r"(^|\.)[a-z0-9-]+\.(com|net)\Z", name)]


def is_within(host, domain):
    return host == domain or host.endswith(f".{domain}")


def compare(judge, kind, texts, hosts_in):
    """Fails on what llmgov missed. It must also be certain often, because `unknown` never misses anything."""
    missed, certain = [], 0
    for text in texts:
        hosts, answers = reachable(hosts_in(text)), judge(text)
        home, rival = answers[f"{kind}-home"], answers[f"{kind}-rival"]
        if rival is False and any(is_within(host, RIVAL) for host in hosts):
            missed.append(("passes a block", text, hosts))
        if home is True and not all(is_within(host, HOME) for host in hosts):
            missed.append(("gets a waiver", text, hosts))
        certain += bool(hosts) and True in (home, rival)
    assert certain > EXAMPLES / 10
    assert not missed, "\n".join(map(ascii, sorted(missed, key=lambda it: len(it[1]))[:30]))


def test_in_domain_misses_no_address(judge):
    def hosts_in(text):
        return mail_hosts(text) + url_hosts(text) + ([] if "//" in text else url_hosts(f"https://{text}"))

    compare(judge, "address", random_texts(ADDRESSES + URLS, ["{}"]), hosts_in)


def test_links_misses_no_link(judge):
    compare(judge, "links", random_texts([*URLS, "mailto:kim@{}"], MARKUP), rendered_hosts)
