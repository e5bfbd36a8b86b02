"""The marks that bot protection leaves on the pages that it serves in place of a site's own.

Most of these products also add a script or a header to ordinary pages. Those are no marks.
"""

import re
from collections.abc import Mapping

from crawlstream.agents.parse.dom import Tree

_SCRIPTS_READ = 40
_SCRIPT_CHARS = 32 << 10

_HEADERS = (
    "cf-mitigated",  # Cloudflare
    "x-amzn-waf-action",  # AWS WAF
    "x-vercel-mitigated",  # Vercel
    "x-dd-b",  # DataDome
    "sg-captcha",  # SiteGround
    "x-sucuri-block",  # Sucuri
)
_ELEMENTS = ", ".join(
    (
        "#cf-challenge-running, .cf-browser-verification, form[action*=__cf_chl], [data-translate=block_headline]",
        "#sec-if-cpt-container, #sec-cpt-if",  # Akamai
        "#px-captcha",  # HUMAN
        "iframe[src*='captcha-delivery.com']",  # DataDome
        "iframe[src*=_Incapsula_Resource], #distilCaptchaForm",  # Imperva
        "#anubis_challenge",  # Anubis
        "#ddg-captcha, #ddg-l10n-title",  # DDoS-Guard
        "meta[content*='/.well-known/sgcaptcha'], meta[content*='bm-verify=']",  # SiteGround, Akamai
        "form[action*=validateCaptcha], form[action*=checkcaptcha]",
    )
)
_SCRIPT = re.compile(
    r"_cf_chl_opt|/orchestrate/(?:chl_page|managed|jsch|captcha)"  # Cloudflare
    r"|captcha-delivery\.com"  # DataDome
    r"|window\.gokuProps"  # AWS WAF
    r"|/_sec/cp_challenge/"  # Akamai
    r"|captcha\.px-cdn\.net"  # HUMAN
    r"|sucuri_cloudproxy_js"  # Sucuri
    r"|/\.well-known/ddos-guard/"  # DDoS-Guard
    r"|/_fs-ch-\w+/script\.js"  # Fastly
    r"|slowAES\.decrypt"  # nginx's testcookie
)
# Imperva, F5 and Kasada. Ordinary pages have these too, but have something else besides.
_SENSOR = re.compile(r"_Incapsula_Resource|/TSPD/|bobcmn|KPSDK")
_RELOADS = re.compile(r"location\.reload\(|location(?:\.href)?\s*=\s*(?:window\.|document\.)?location")
_CAPTCHAS = (
    ".g-recaptcha, .h-captcha, .cf-turnstile, .frc-captcha, .smart-captcha, .geetest_holder, altcha-widget, "
    "iframe[src*=captcha i], img[src*=captcha i], input[name*=captcha i]:not([type=hidden])"
)


def header_says_challenge(headers: Mapping[str, str]) -> bool:
    return not headers.keys().isdisjoint(_HEADERS)


def has_challenge_mark(tree: Tree) -> bool:
    """Whether it has an element or a script that only a challenge or a block page has."""
    return tree.select_one(_ELEMENTS) is not None or any(map(_SCRIPT.search, scripts_of(tree)))


def has_browser_test(tree: Tree, is_refusal: bool) -> bool:
    """Whether the script of a blank page is there to prove that a browser runs it."""
    for script in scripts_of(tree):
        if _SENSOR.search(script):
            return True
        if "document.cookie" in script and (is_refusal or _RELOADS.search(script)):
            return True
    return False


def has_captcha(tree: Tree) -> bool:
    return tree.select_one(_CAPTCHAS) is not None


def scripts_of(tree: Tree) -> list[str]:
    """The address or else the start of the source of each script that a browser would run."""
    scripts = []
    for script in tree.find_all("script", limit=_SCRIPTS_READ):
        kind = (script.attr("type") or "module").lower()
        if kind.endswith(("script", "module", "babel")):
            scripts.append((script.attr("src") or script.text)[:_SCRIPT_CHARS])
    return scripts
