"""Guesses which links do something, such as log out or delete, instead of showing a page.

A crawl that is logged in would carry out every such action that it finds, so a job with credentials does not follow
them. The guess leans towards caution, because a missed action does more harm than a missed page.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

from crawlstream.schemas.access import split_secret
from crawlstream.schemas.domain_options import DomainOptions
from crawlstream.schemas.options import JobOptions


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Verbs are in lower case, with the words of a phrase joined: `sign_out` and `signOut` are both "signout".
_LOG_OUT = _set("""
    logout logoff signout signoff logmeout userlogout mylogout dologout endsession abmelden ausloggen deconnexion
    déconnexion deconnecter sedéconnecter cerrarsesion cerrarsesión desconectar disconnetti uitloggen afmelden wyloguj
    loggaut выход выйти ログアウト 退出登录 登出 로그아웃
""")
_DELETE = _set("""
    delete remove destroy trash untrash undelete erase purge wipe unsubscribe unsub deactivate revoke
    löschen loeschen entfernen supprimer eliminar borrar excluir verwijderen usuń usun удалить 削除 删除 삭제
""")
_OTHER_CLEAR_VERBS = _set("""
    addtocart addtobasket addtobag addtowishlist addtocompare add2cart addcart emptycart clearcart buynow movetotrash
    markread markasread markallread markallasread markasspam upvote downvote unvote unfollow unfriend unlike unwatch
    unflag unblock unlock unban unpin unstar unspam unapprove unpublish unarchive unenrol unenroll impersonate loginas
    switchuser quietdown saferestart safeexit
""")
# These name an action even as part of a longer name, as in `deleteUser`.
_CLEAR_VERBS = _LOG_OUT | _DELETE | _OTHER_CLEAR_VERBS
# These are also common in titles, as in `enable-cookies`, so a longer name needs more evidence.
_COMMON_VERBS = _set("""
    activate approve ban cancel clear decline del disable disconnect discard dismiss enable flush publish reboot
    reject reopen reset restart restore revert rollback shutdown suspend toggle uninstall vote
""")
# These are also nouns, or pages, as in `/archive/2020`. They count only after an id or as the value of `action`.
_AMBIGUOUS_VERBS = _set("""
    accept archive block bookmark clone close complete confirm drop duplicate empty execute favorite favourite flag
    follow hide install join kill leave like lock mark merge move pause pin resend resolve retry run save send spam
    star stop subscribe update upgrade watch
""")
_UNAMBIGUOUS_VERBS = _CLEAR_VERBS | _COMMON_VERBS
_LONGEST_VERB_WORDS = 4
_LONGEST_NAME_WORDS = 5  # a longer name is the title of an article

# What stands beside a verb in the name of an action, and what stands there in a title.
_OBJECTS = _set("""
    account address admin ajax all attachment avatar bulk cache cart comment confirm coupon customer do entry file
    forever from id image index item job key link me member message now order page permanently photo post process
    product profile project quick record row selected session subscription task thread token topic user wishlist
""")
_JOINED_NAME = re.compile(rf"(?:do|user)?(delete|remove|del|logout)(?:(?:{'|'.join(sorted(_OBJECTS))})s?)?")
_PROSE = _set("a an and can cannot how in is my of on or the vs what when why with you your")
_CARTS = _set("cart basket bag wishlist compare warenkorb panier")
_CART_VERBS = _set("add change update empty")

# The path segments under which a verb is probably the subject of a page.
_INDEXES = _set("wiki tag tags tagged category categories topic topics search define dictionary glossary")
_MANUALS = _set("reference manual documentation tutorial tutorials library commands")
_ARTICLES = _INDEXES | _MANUALS | _set("article articles blog doc docs faq guide guides help kb news products support")
_SCRIPT_EXTENSIONS = _set("php asp aspx ashx jsp jspa do action cgi pl cfm")
_PAGE_EXTENSIONS = _set("html htm xhtml shtml json xml")
_ASSET_EXTENSIONS = _set("css js png gif jpg jpeg svg webp ico pdf txt md rst py")

_ACTION_KEYS = _set("action act do op operation cmd command task mode func function method event")
_ROUTE_KEYS = _set("a c controller go module p page path q r route title view")
_TEXT_KEYS = _set("q title")  # they hold a route on some sites, and free text on most

_TOKEN_KEYS = _set("sectok sesskey sesc formkey formhash mypostkey logouthash wpnonce crumb jenkinscrumb")
_PAGING = re.compile(r"page|paging|pagination|next|prev|cursor|continu|resum|scroll|skip|after|before|start|sync")
_JOOMLA_TOKEN = re.compile(r"[0-9a-f]{32}")
_PHPBB_HASH = re.compile(r"[0-9a-f]{8}")

_LOGIN_HEADER = re.compile(r"auth|cookie|token|session|secret|passw|credential|jwt|login|key$|user$", re.IGNORECASE)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_ID = re.compile(r"[0-9]+|[0-9a-fA-F-]{16,}")
_YEAR = re.compile(r"(?:19|20)[0-9][0-9]")


def has_credentials(options: JobOptions) -> bool:
    """Whether the job logs in to any site, by its own options or by those of one of its domains."""
    return _logs_in(options) or any(map(_logs_in, options.domains))


def _logs_in(options: JobOptions | DomainOptions) -> bool:
    if options.login or options.cookies or options.cookies_from or options.basic_auth or options.bearer_auth:
        return True
    for name, value in options.headers or ():
        _, secret = split_secret(value)
        if secret is not None or (value and _LOGIN_HEADER.search(name)):
            return True
    return False


@lru_cache(maxsize=4096)
def logs_out(target: str, text: str) -> bool:
    """Whether a link or a form is the one to log out by, which a site shows only to those who are logged in."""
    if "".join(_words(text)) in _LOG_OUT:
        return True
    cause = action_in_url(f"http://host/{target.lstrip('/')}", tokens=False)
    return cause is not None and cause.split('"')[1] in _LOG_OUT


@lru_cache(maxsize=1024)  # the pages of a site share most of their links
def action_in_url(url: str, *, tokens: bool = True) -> str | None:
    """Says why the URL looks like an action, or returns None. The phrase never quotes a token.

    With `tokens=False` only verbs count. That suits the target of a redirect, which is often a signed download URL.
    """
    page, _, route = url.partition("#")
    if route.startswith(("/", "!/")):  # an application acts on its hash route as a server does on a path
        return action_in_url(page, tokens=tokens) or action_in_url(
            f"http://app{route.removeprefix('!')}", tokens=tokens
        )
    address, _, query = page.partition("?")
    path = address.partition("://")[2].partition("/")[2]
    parameters = _parameters(query)
    is_cart = not _CARTS.isdisjoint(_words(path))
    is_php = ".php" in path
    if verb := _verb_in_path(unquote(path), parameters):
        return f'its path says "{verb}"'
    for key, value in parameters:
        if verb := _verb_in_parameter(key, value, is_cart=is_cart, is_php=is_php):
            return f'its query says "{verb}"'
    if tokens and any(_is_token(key, value, is_php=is_php) for key, value in parameters):
        return "its query has a one-time token"
    if tokens and "/form_key/" in path:  # Magento writes parameters as path segments
        return "its path has a one-time token"
    return None


def marked_actions(anchors: Iterable[tuple[str, str | None, str | None]]) -> dict[str, str]:
    """By URL, why a page's markup makes a link look like an action. It is given `Document.anchors`.

    A URL that the page also links to plainly is left out, since Rails gives Show and Destroy the same URL.
    """
    by_method: dict[str, str] = {}
    by_text: dict[str, str] = {}
    plain: set[str] = set()
    icons: set[str] = set()
    for url, text, method in anchors:
        if method and method.lower() != "get":
            by_method.setdefault(url, _describe_method(method.lower()))
        elif not text:
            icons.add(url)
        elif verb := _verb_in_text(text, has_query="?" in url):
            by_text.setdefault(url, f'its text says "{verb}"')
        else:
            plain.add(url)
    # A link with no text shows that GET is an ordinary use of the URL, but it may be the icon beside "Log out".
    marked = by_text | {url: phrase for url, phrase in by_method.items() if url not in icons}
    return {url: phrase for url, phrase in marked.items() if url not in plain}


def _describe_method(method: str) -> str:
    if method == "confirm":
        return "the page asks for confirmation before following it"
    if method in ("post", "put", "patch", "delete"):
        return f"the page marks it as a {method.upper()} request"
    return "the page marks it as a request other than GET"


def _verb_in_text(text: str, *, has_query: bool) -> str | None:
    words = _words(text)
    verb, others = _split_verb(words, _UNAMBIGUOUS_VERBS if has_query else _LOG_OUT)
    if verb in _LOG_OUT and text.rstrip().endswith(")"):  # as in "Log out (admin)"
        return verb
    if _are_objects([word for word in others if word != "this"]):
        return verb
    return None


def _parameters(query: str) -> list[tuple[str, str]]:
    parameters = []
    for parameter in query.replace(";", "&").split("&"):
        key, _, value = parameter.partition("=")
        if key:
            parameters.append((unquote_plus(key), unquote_plus(value)))
    return parameters


def _words(name: str) -> list[str]:
    """The words of `sign_out`, `sign-out` or `signOut`, in lower case."""
    return _WORD.findall(_CAMEL_HUMP.sub(" ", name).lower())


def _split_verb(words: list[str], verbs: frozenset[str]) -> tuple[str | None, list[str]]:
    """The verb that a short name starts or ends with, and the name's other words."""
    if len(words) <= _LONGEST_NAME_WORDS:
        for count in range(min(len(words), _LONGEST_VERB_WORDS), 0, -1):
            if (verb := "".join(words[:count])) in verbs:
                return verb, words[count:]
            if (verb := "".join(words[-count:])) in verbs:
                return verb, words[:-count]
    if len(words) == 1 and (joined := _JOINED_NAME.fullmatch(words[0])) and joined[1] in verbs:
        return joined[1], []
    return None, words


def _are_objects(words: list[str]) -> bool:
    return all(word in _OBJECTS or word.removesuffix("s") in _OBJECTS or word.isdigit() for word in words)


def _verb_in_path(path: str, parameters: Sequence[tuple[str, str]] = ()) -> str | None:
    segments = [segment.partition(";")[0] for segment in path.split("/") if segment]
    id_in_query = any(key.lower().endswith("id") or value.isdigit() for key, value in parameters if key != "page")
    if segments[-1:] in (["build"], ["buildWithParameters"]) and "job" in segments:  # Jenkins
        return "build"
    ancestors: set[str] = set()
    for index, segment in enumerate(segments):
        parent = segments[index - 1].lower() if index else ""
        child = segments[index + 1] if index + 1 < len(segments) else ""
        before_id = bool(_ID.fullmatch(child)) if child else id_in_query
        if verb := _verb_in_segment(segment, parent, ancestors, before_id):
            return verb
        if _YEAR.fullmatch(segment) and len(child) == 2 and child.isdigit():
            ancestors.add("blog")  # a dated permalink
        ancestors.update(_CARTS.intersection(_words(segment)), [segment.lower()])
    return None


def _verb_in_segment(segment: str, parent: str, ancestors: set[str], before_id: bool) -> str | None:
    """`ancestors` are the earlier segments, and `before_id` says that an id follows, in the path or the query."""
    if segment.lower().endswith(":userlogout"):  # MediaWiki's Special:UserLogout
        return "logout"
    name, extension = _split_extension(segment)
    if extension in _ASSET_EXTENSIONS:
        return None
    words = _words(name)
    if words and words[0] in _CART_VERBS and not _CARTS.isdisjoint(ancestors) and _are_objects(words[1:]):
        return f"{words[0]} (cart)"
    verb, others = _split_verb(words, _UNAMBIGUOUS_VERBS)
    if verb is None:
        verb, others = _split_verb(words, _AMBIGUOUS_VERBS)
    if verb is None or not _PROSE.isdisjoint(others):
        return None

    is_script = extension in _SCRIPT_EXTENSIONS
    after_id = bool(_ID.fullmatch(parent)) and not _YEAR.fullmatch(parent)
    in_articles = not _ARTICLES.isdisjoint(ancestors)
    if verb in _AMBIGUOUS_VERBS:
        found = not others and after_id and not (extension and in_articles)
    elif not others:
        is_subject = _is_subject(verb, parent, ancestors, extension)
        found = not is_subject or before_id or (after_id and not extension)
    elif _are_objects(others):
        found = not in_articles or is_script or before_id or after_id
    elif in_articles:
        found = is_script and before_id
    elif verb in _LOG_OUT:
        found = len(others) == 1 or is_script
    else:
        is_identifier = "-" not in name and name[0].islower() and not extension  # as in `delete_widget`
        found = before_id or (after_id and len(others) == 1) or is_identifier or (is_script and verb in _CLEAR_VERBS)
    return verb if found else None


def _split_extension(segment: str) -> tuple[str, str]:
    name, _, extension = segment.rpartition(".")
    extension = extension.lower()
    if name and (extension in _SCRIPT_EXTENSIONS or extension in _PAGE_EXTENSIONS or extension in _ASSET_EXTENSIONS):
        return name, extension
    return segment, ""


def _is_subject(verb: str, parent: str, ancestors: set[str], extension: str) -> bool:
    """Whether a segment that is only a verb names a page about it, as in `/wiki/Trash`."""
    if extension in _SCRIPT_EXTENSIONS:
        return False
    if parent in _INDEXES:
        return True
    if verb in _LOG_OUT:  # an application may be installed under /blog or /help
        return False
    if extension:
        return not _ARTICLES.isdisjoint(ancestors)
    in_manual = "docs" in ancestors and not _MANUALS.isdisjoint(ancestors)
    return parent in _ARTICLES or in_manual


def _verb_in_parameter(key: str, value: str, *, is_cart: bool, is_php: bool) -> str | None:
    """`is_cart` and `is_php` say whether the URL's path names a shopping cart, and a PHP script."""
    key_words = _words(key)
    verb, others = _split_verb(key_words, _UNAMBIGUOUS_VERBS)
    if verb in _CLEAR_VERBS and _PROSE.isdisjoint(others):
        return verb
    # `reset=1` and `clear=1` clear a search form.
    if verb and verb not in ("reset", "clear") and _are_objects(others):
        return verb
    if key_words == ["mark"] or (key_words in (["watch"], ["bookmark"]) and is_php):  # phpBB
        return key_words[0]

    name = "".join(key_words)
    if name in _CART_VERBS and is_cart:
        return f"{name} (cart)"
    if name.rstrip("0123456789") in _ACTION_KEYS or name.endswith("action"):
        return _verb_in_command(value, is_cart=is_cart)
    if name in _ROUTE_KEYS:
        if "/" in value or ":" in value:
            return _verb_in_path(value)
        if name == "a":
            return _verb_in_command(value, is_cart=is_cart)
        if name not in _TEXT_KEYS and (word := "".join(_words(value))) in _CLEAR_VERBS:
            return word
    return None


def _verb_in_command(command: str, *, is_cart: bool) -> str | None:
    """Finds a verb anywhere in the value of a key such as `action`, which is never prose."""
    words = _words(command)
    for start in range(len(words)):
        for count in range(_LONGEST_VERB_WORDS, 0, -1):
            verb = "".join(words[start : start + count])
            if verb in _UNAMBIGUOUS_VERBS:
                return verb
    cart_verbs = _CART_VERBS.intersection(words)
    if cart_verbs and (is_cart or not _CARTS.isdisjoint(words)):
        return f"{min(cart_verbs)} (cart)"
    for word in words:
        if joined := _JOINED_NAME.fullmatch(word):
            return joined[1]
    return _split_verb(words, _AMBIGUOUS_VERBS)[0]


def _is_token(key: str, value: str, *, is_php: bool) -> bool:
    if not value:
        return False
    words = _words(key)
    name = "".join(words)
    if name in _TOKEN_KEYS or "nonce" in words or "csrf" in name or "xsrf" in name:
        return True
    if name.endswith("token"):
        return not _PAGING.search(name)
    if name == "hash":
        return is_php and bool(_PHPBB_HASH.fullmatch(value))
    return value == "1" and bool(_JOOMLA_TOKEN.fullmatch(key))
