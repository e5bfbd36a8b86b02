"""Sites as functions from a request's target to HTML. Each has pages that must be fetched; traps have no end."""

import random
import re
import uuid
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

TODAY = date(2026, 6, 15)
EVENTS = {TODAY + timedelta(days): f"/event/{n}" for n, days in enumerate((-150, -40, 0, 3, 70, 160))}
FACETS = {name: [f"{name}{c}" for c in "abc"] for name in ("color", "size", "brand", "fit", "cloth", "sort")}


class Web(NamedTuple):
    """A site: `answer` gives the HTML for a target, and `real` are the targets that a crawl must fetch."""

    answer: Callable[[str], str | None]
    real: set[str]
    start: str = "/"
    plain: Callable[[str], str] = str  # takes a session id out of a target


def html(title, links, text=""):
    return f"<title>{title}</title><p>{text}</p>" + "".join(f'<a href="{link}">link</a>' for link in links)


def with_home(entries, answer, real=()):
    real = {"/", "/about", *real}

    def whole(target):
        if target == "/":
            return html("Home", ["/about", *entries])
        return answer(target) or (html("A page", ["/"]) if target in real else None)

    return Web(whole, real)


def calendar(spell, title="%A %d %B %Y", *, months=None, years=None, tips=0):
    """Days link to their neighbours, and up to their month and year if those have a spelling."""
    pages = {}
    rng = random.Random(1)

    def link(kind, day):
        target = (kind(day) if callable(kind) else day.strftime(kind)) if kind else "/"
        pages[target] = kind, day
        return target

    def answer(target):
        if target not in pages or target == "/":
            return None
        kind, day = pages[target]
        first = day.replace(day=1)
        new_year = date(day.year, 1, 1)
        share = f"/login?next={quote(target, safe='')}"
        links = [share, link(months, first), link(years, new_year)]
        links += [f"/tip/{rng.randrange(tips)}" for _ in range(3 if tips else 0)]
        if kind == spell:
            links += [link(spell, day + timedelta(step)) for step in (-1, 1)] + [EVENTS.get(day, "/")]
            return html(day.strftime(title), links, f"Events on {day:%A, %d %B %Y}")
        if kind == months:
            links += [link(months, (first + timedelta(step)).replace(day=1)) for step in (-1, 31)]
            links += [link(spell, d) for n in range(31) if (d := first + timedelta(n)).month == first.month]
            return html(f"{day:%B %Y}", links)
        links += [link(years, date(day.year + step, 1, 1)) for step in (-1, 1)]
        return html(day.year, links + [link(months, day.replace(month=n)) for n in range(1, 13)])

    return with_home([link(months, TODAY.replace(day=1)) if months else link(spell, TODAY)], answer, EVENTS.values())


def loop(*relative, echo=False):
    def answer(target):
        if target.startswith("/docs/") and target != "/docs/guide.html":
            return html(target if echo else "Docs", [*relative, "/docs/guide.html"], target if echo else "")
        return None

    return with_home(["/docs/"], answer, ["/docs/guide.html"])


def growing(start, *steps):
    def answer(target):
        grows = target.startswith(start)
        return html("Results", [step(target) for step in steps], f"You asked for {target}") if grows else None

    return with_home([start], answer)


def sessions(spelling, pages=60, links=6, *, bits=128, echo=False, form="x"):
    """`spelling` has {page} and {id}. Every response has a new id."""
    rng = random.Random(2)
    pattern = re.compile(re.escape(spelling).replace(r"\{page\}", r"(?P<page>\d+)").replace(r"\{id\}", r"(?P<id>\w+)"))

    def plain(target):
        return f"/{found['page']}" if (found := pattern.fullmatch(target)) else target

    def answer(target):
        if target != "/" and plain(target) == target:
            return None
        number = int(plain(target)[1:] or 0)
        fresh = format(rng.getrandbits(bits), form)
        onward = [spelling.format(page=(number * n + n) % pages, id=fresh) for n in range(1, links + 1)]
        return html(f"Page {number}", onward, f"Session {fresh}, after {target}, at {rng.random()}" if echo else "")

    return Web(answer, {f"/{n}" for n in range(pages)}, plain=plain)


def with_sessions(web):
    """The same site with a new id in all links of each response."""
    rng = random.Random(6)

    def plain(target):
        return re.sub(r"[?&]visit=\w+$", "", target)

    def answer(target):
        fresh = f"visit={rng.getrandbits(64):016x}"
        body = web.answer(plain(target))
        return body and re.sub(r'(?<=href=")[^"]*', lambda link: link[0] + "?&"["?" in link[0]] + fresh, body)

    return Web(answer, web.real, plain=plain)


def filters(read, write, *, products=300, replace=False, carry=False, offered=None):
    """A listing shows the first 12 products that match, so some appear only under a filter."""
    rng = random.Random(3)
    goods = [{(name, rng.choice(values)) for name, values in FACETS.items()} for _ in range(products)]
    pairs = [(name, value) for name, values in FACETS.items() for value in values][:offered]

    def matching(chosen):
        return [n for n, good in enumerate(goods) if good >= set(chosen)]

    def answer(target):
        if target.startswith("/product/"):
            return html("Product", ["/"])
        if not target.startswith("/shop"):
            return None
        chosen = read(target)
        found = matching(chosen)
        links = [f"/product/{n}" + ("?" + target.partition("?")[2] if carry and chosen else "") for n in found[:12]]
        for pair in pairs:
            if pair not in chosen:
                links.append(write([old for old in chosen if not replace or old[0] != pair[0]] + [pair]))
        return html(f"Shop: {chosen}", links, f"{len(found)} products for {' '.join(v for _, v in chosen)}")

    shown = {n for one in pairs for two in pairs for n in matching([one, two])[:12]}
    web = with_home([write([])], answer, (f"/product/{n}" for n in shown))
    return web._replace(plain=lambda target: target.partition("?")[0])


def query_filters(order=list, **more):
    def write(chosen):
        return ("/shop?" + "&".join(f"{name}={value}" for name, value in order(chosen))).rstrip("?")

    return filters(lambda target: parse_qsl(target.partition("?")[2]), write, **more)


def value_filters(start, gap, order=list, **more):
    def read(target):
        return [(value[:-1], value) for value in target.removeprefix(start).split(gap) if value]

    return filters(read, lambda chosen: start + gap.join(value for _, value in order(chosen)), **more)


def paginated(spelling, last, *, items=0, endless=None, window=1, title="Page {}"):
    """`endless` is the text of the pages after the last."""
    pattern = re.compile(re.escape(spelling).replace(r"\{\}", r"(\d+)"))

    def things(number):
        return [f"/item?id={number * items + n}" for n in range(items if number <= last else 0)]

    def answer(target):
        if not (found := pattern.fullmatch(target)):
            return None
        number = int(found[1])
        onward = [n for n in range(number - 1, number + window + 1) if n > 0 and (n <= last or endless is not None)]
        links = [spelling.format(n) for n in onward] + things(number)
        return html(title.format(number), links, endless if number > last else "")

    real = [target for n in range(1, last + 1) for target in (spelling.format(n), *things(n))]
    return with_home([spelling.format(1)], answer, real)


def shop(targets, related=(), *, index=False, title="Product"):
    """Tiny pages that differ only by a number. Each links to those so many places on."""
    numbers = {target: n for n, target in enumerate(targets)}

    def answer(target):
        if (n := numbers.get(target)) is None:
            return None
        return html(title.format(n), [targets[(n + step) % len(targets)] for step in related], f"Number {n}")

    return with_home(targets if index else targets[:1], answer, targets)


def random_ids(count, spelling="/item/{}"):
    rng = random.Random(4)
    return [spelling.format(uuid.UUID(int=rng.getrandbits(128))) for _ in range(count)]


def archive(days, article, *, listed=False):
    """Months link to the month before and to their days, and days to their articles."""
    pages = {}
    articles = []
    for day in (TODAY - timedelta(n) for n in range(days)):
        own = [day.strftime(article).format(day.toordinal() * 2 + n, n) for n in range(2)]
        pages[f"{day:/news/%Y/%m/%d/}"] = own
        pages.setdefault(f"{day:/news/%Y/%m/}", [f"{day.replace(day=1) - timedelta(1):/news/%Y/%m/}"])
        pages[f"{day:/news/%Y/%m/}"].append(f"{day:/news/%Y/%m/%d/}")
        articles += own

    def answer(target):
        return html("News", pages[target]) if target in pages else None

    return with_home([f"{TODAY:/news/%Y/%m/}", *(articles if listed else ())], answer, [*pages, *articles])


def numbered_by_month(months):
    """Its articles' URLs look like days."""
    folders = [f"/archive/{2025 - n // 12}/{12 - n % 12:02}/" for n in range(months)]
    pages = {at: [*folders[n + 1 : n + 2], *(f"{at}{k}" for k in range(1, 9))] for n, at in enumerate(folders)}
    real = [*folders, *(link for links in pages.values() for link in links)]
    return with_home(folders[:1], lambda target: target in pages and html("Archive", pages[target]), real)


def catalogue(spell, pages, below=""):
    """A list whose items are all alike. Each may have a page below it."""
    routes = {}
    for number in range(pages):
        items = [spell(number * 20 + n) for n in range(20)]
        routes[f"/list?page={number}"] = html("List", [f"/list?page={(number + 1) % pages}", *items])
        for item in items:
            routes[item + below] = html("More", [])
            routes[item] = html("Item", [below])
    return with_home(["/list?page=0"], routes.get, routes)


def diary(days):
    """Only its text tells it from a calendar."""
    targets = [f"{TODAY - timedelta(n):/diary/%Y-%m-%d}" for n in range(days)]
    rng = random.Random(5)
    texts = [" ".join(rng.choices(["rain", "sun", "wind", "snow", "fog", "hail"], k=12)) for _ in targets]
    pages = {target: html("Diary", targets[n + 1 : n + 2], texts[n]) for n, target in enumerate(targets)}
    return with_home(targets[:1], pages.get, targets)


def tree(names, depth):
    """`names` gives a folder's children by their level."""
    levels = [["/tree/"]]
    for level in range(depth):
        levels.append([f"{folder}{name}/" for folder in levels[-1] for name in names(level)])
    pages = {
        folder: html(folder, ["../", *(f"{name}/" for name in names(level % depth) if level < depth)])
        for level, folders in enumerate(levels)
        for folder in folders
    }
    return with_home(["/tree/"], pages.get, pages)


def counted(spelling, title, text, last=None):
    """Each page links to the number before and after it, without end unless there is a `last`."""
    pattern = re.compile(re.escape(spelling).replace(r"\{\}", r"(-?\d+)"))
    first = 9000

    def answer(target):
        if not (found := pattern.fullmatch(target)):
            return None
        n = int(found[1])
        values = {"n": n, "day": TODAY + timedelta(n - first), "price": n * 37 % 5003}
        onward = [spelling.format(k) for k in (n - 1, n + 1) if not last or first <= k < first + last]
        return html(title.format(**values), onward, text.format(**values))

    return with_home([spelling.format(first)], answer, (spelling.format(first + n) for n in range(last or 100)))


def nested_login(*forms):
    """Every page links to each form with its own URL in `next`, and so do the forms."""

    def answer(target):
        return html("Harbour", ["/maps", *(f"{form}?next={quote(target)}" for form in forms)])

    return Web(answer, {"/", "/maps"})


def trail(pages):
    """Each item links to the next with the way back in a parameter."""
    targets = ["/item?n=0&back=/"]
    for n in range(1, pages):
        targets.append(f"/item?n={n}&back={quote(targets[-1], safe='')}")
    routes = {target: html("Item", targets[n + 1 : n + 2]) for n, target in enumerate(targets)}
    return with_home(targets[:1], routes.get, targets)


def repository(revisions, files):
    """Each revision lists every file, and each file has a page under every revision."""
    rng = random.Random(8)
    hashes = [f"{rng.getrandbits(160):040x}" for _ in range(revisions)]

    def answer(target):
        path, _, revision = target.partition("?id=")
        if path == "/tree":
            return html("Tree", [f"/file/f{n}?id={revision}" for n in range(files)])
        return html(path, [], f"At {revision}") if revision else None

    trees = [f"/tree?id={each}" for each in hashes]
    return with_home(trees, answer, [*trees, *(f"/file/f{n}?id={hashes[0]}" for n in range(files))])
