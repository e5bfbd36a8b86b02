"""The test sites by name: TRAPS have no end, and REAL ones only look like traps. A new case is a new row."""

from datetime import timedelta
from urllib.parse import quote

from tests.agents.policies.traps.sites import (
    TODAY,
    archive,
    calendar,
    catalogue,
    counted,
    diary,
    growing,
    loop,
    nested_login,
    numbered_by_month,
    paginated,
    query_filters,
    random_ids,
    repository,
    sessions,
    shop,
    trail,
    tree,
    value_filters,
    with_sessions,
)

CALENDAR = "endless calendar"
FILTERS = "multiplying filters"
LIST = "endless list"
SESSION = "session id"
LONGER = "ever longer URL"
NUMBERS = "endless numbers"
REVISIONS = "multiplying revisions"
REPEATS = "repeating segments"


def _offset(day):
    return (day - TODAY).days


def numbered(spelling, count=1500, first=1):
    return [spelling.format(n) for n in range(first, first + count)]


# The rule that must cut, the most requests, and the site.
TRAPS = {
    "days in the path": (CALENDAR, 1600, lambda: calendar("/cal/%Y/%m/%d")),
    "months and days": (CALENDAR, 2500, lambda: calendar("/on/%Y-%m-%d/", months="/on/%Y-%m/")),
    "years, months and days": (CALENDAR, 3000, lambda: calendar("/e/%Y/%m/%d", months="/e/%Y/%m", years="/e/%Y")),
    "dates in the query": (CALENDAR, 2500, lambda: calendar("/c?y=%Y&m=%m&d=%d", months="/c?year=%Y&month=%m")),
    "dates and random tips": (CALENDAR, 2000, lambda: calendar("/c?view=day&date=%Y%m%d", "Events", tips=50)),
    "timestamps": (
        CALENDAR,
        1600,
        lambda: calendar(lambda day: f"/c?t={(day.toordinal() - 719163) * 86400}", "Events"),
    ),
    "packed dates": (CALENDAR, 1600, lambda: calendar("/events/%Y%m%d", "Events")),
    "day offsets": (CALENDAR, 1600, lambda: calendar(lambda day: f"/whatson/{_offset(day)}")),
    "opaque days": (CALENDAR, 1600, lambda: calendar(lambda day: f"/c?k=x{day.toordinal() * 7919:x}", "%Y-%m-%d")),
    "numbered days": (NUMBERS, 500, lambda: counted("/c/{}", "Day {n}", "Nothing is planned.")),
    "numbers with a date in the text": (NUMBERS, 500, lambda: counted("/c?k={}", "Hall", "{day:%A, %d %B %Y}")),
    "numbered days as ids": (NUMBERS, 500, lambda: counted("/show?id={}", "Calendar", "{day}")),
    "nothing but numbers": (NUMBERS, 2100, lambda: counted("/n/{}", "Hall", "{n}")),
    "a login that nests": (LONGER, 10, lambda: nested_login("/login")),
    "two logins that nest each other": (LONGER, 25, lambda: nested_login("/login", "/account/new")),
    "files under every revision": (REVISIONS, 500, lambda: repository(40, 30)),
    "one relative link": (REPEATS, 30, lambda: loop("a/b/")),
    "two relative links": (LONGER, 600, lambda: loop("a/", "b/")),
    "eight relative links": (LONGER, 600, lambda: loop(*(f"{name}/index.html" for name in "abcdefgh"))),
    "relative links that echo": (LONGER, 900, lambda: loop("one/", "two/", "three/", echo=True)),
    "ever deeper": (LONGER, 60, lambda: growing("/d", lambda target: f"{target}/{len(target)}")),
    "ever deeper and wider": (LONGER, 1500, lambda: growing("/d", lambda t: t + "/1", lambda t: t + "/2")),
    "a growing query": (REPEATS, 30, lambda: growing("/s?q=a", lambda target: target + "&x=1")),
    "a growing value": (LONGER, 1000, lambda: growing("/s?q=a", lambda t: t + "a", lambda t: t + "b")),
    "a nested URL": (LONGER, 600, lambda: growing("/in?to=", lambda target: "/in?to=" + quote(target, safe="/"))),
    "session in the query": (SESSION, 200, lambda: sessions("/p/{page}?visit={id}", echo=True)),
    "session in the path": (SESSION, 200, lambda: sessions("/{id}/p/{page}")),
    "session after a semicolon": (SESSION, 200, lambda: sessions("/p{page};s={id}", links=3, bits=32)),
    "session of digits": (SESSION, 200, lambda: sessions("/p?id={page}&u={id}", bits=40, form="d")),
    "session in two links": (SESSION, 2500, lambda: sessions("/p/{page}?s={id}", 5, 2, echo=True)),
    "session in one link": (SESSION, 1200, lambda: sessions("/p/{page}?s={id}", 5, 1)),
    "sessions in a calendar": (SESSION, 2500, lambda: with_sessions(calendar("/c/%Y/%m/%d", months="/c/%Y/%m"))),
    "sessions in a list": (
        SESSION,
        500,
        lambda: with_sessions(paginated("/l?page={}", 9, items=5, endless="No items")),
    ),
    "facets in any order": (FILTERS, 2500, lambda: query_filters(offered=7)),
    "facets that products carry": (FILTERS, 2500, lambda: query_filters(sorted, replace=True, carry=True)),
    "facets in one value": (FILTERS, 2500, lambda: value_filters("/shop?f=", ",", offered=7)),
    "facets in the path": (FILTERS, 2500, lambda: value_filters("/shop/", "/", offered=7)),
    "sorted facets in the path": (FILTERS, 2500, lambda: value_filters("/shop/", "/", sorted, replace=True)),
    "pages that say they are empty": (LIST, 200, lambda: paginated("/l?page={}", 30, items=3, endless="No results")),
    "silent empty pages": (LIST, 1200, lambda: paginated("/l/page/{}", 30, items=3, endless="", window=4)),
}

REAL = {
    "ids from one index": lambda: shop(numbered("/p?id={}"), index=True),
    "ids in a chain": lambda: shop(numbered("/p?id={}", first=1500), (1,), title="Product {}"),
    "ids with a category": lambda: shop(numbered("/index.php?cat=3&n={}&lang=en"), (1, 7)),
    "ids that look like years": lambda: shop(numbered("/product/{}", first=1500), (1,)),
    "ids that look like timestamps": lambda: shop(numbered("/product/{}", first=1_700_000_000), (1,)),
    "ids with dated titles": lambda: shop(numbered("/news?id={}"), (1,), title="No. {}, 5 May 2020"),
    "numbers with prices": lambda: counted("/p/{}", "Deal of the day", "{price} euros", 600),
    "numbers with dates and authors": lambda: counted("/t/{}", "Thread {n}", "By user{price} on {day}", 600),
    "numbers with dates and pictures": lambda: counted("/{}/", "Strip", '{day} <img src="/{n}.png">', 600),
    "numbers with one date": lambda: counted("/p/{}", "Product {n}", "Updated on 5 May 2020", 600),
    "a trail of pages in a parameter": lambda: trail(8),
    "UUIDs in a chain": lambda: shop(random_ids(1500), (1,)),
    "UUIDs that are related": lambda: shop(random_ids(1500, "/view?key={}"), (1, 2, 30)),
    "500 bare pages": lambda: paginated("/list?page={}", 500, title="List"),
    "500 pages with dated titles": lambda: paginated("/list?sort=new&per=9&page={}", 500, title="{}: May 2020"),
    "1,200 pages of items": lambda: paginated("/list/page/{}/", 1200, items=1),
    "an archive of numbered stories": lambda: archive(700, "/news/%Y/%m/%d/story-{1}"),
    "an archive whose articles are known": lambda: archive(700, "/read/{}", listed=True),
    "an archive numbered by month": lambda: numbered_by_month(120),
    "a list of dated pages": lambda: catalogue(lambda n: f"/day/{TODAY - timedelta(n)}", 40),
    "duplicates with a page below": lambda: catalogue(lambda n: f"/item/{n}/", 40, "reviews"),
    "a diary": lambda: diary(900),
    "a tree of numbers": lambda: tree(lambda level: "0123", 5),
    "a tree with a name for each level": lambda: tree(lambda level: [f"{'abcde'[level]}{n}" for n in range(5)], 5),
}
