"""What must hold after every scenario."""

from collections import Counter, defaultdict

from tests.support.sites import gaps


def violations(web, result, faults, orders=()):
    """`faults` are the spans of time in which a request may have been made that was never committed."""
    return [*_each_once(web, result), *finished(result, orders), *_polite(web), *_repeats(web, result, faults)]


def _each_once(web, result):
    reachable = web.reachable()
    found = Counter(record["url"] for record in result.pages + result.unfetched)
    yield from (f"lost: {url}" for url in sorted(reachable - set(found)))
    yield from (f"doubled: {url}" for url, count in found.items() if count > 1)
    yield from (f"not reachable: {url}" for url in set(found) - reachable)
    for record in result.unfetched:
        if record["reason"] != "robots_disallowed" or "/closed/" not in record["url"]:
            yield f"unfetched: {record['url']} as {record['reason']} ({record['detail']})"
    yield from (f"disallowed, yet requested: {each.url}" for each in web.log if "/closed/" in each.target)
    ids = Counter(record["id"] for record in result.pages + result.unfetched)
    yield from (f"one id on {count} records: {name}" for name, count in ids.items() if count > 1)
    with_links = Counter(page["id"] for page in result.pages if "/page/" in page["url"] or page["url"] in web.extra)
    listed = Counter(record["id"] for record in result.links)
    wrong = {page["url"] for page in result.pages if "/page/" in page["url"] and listed[page["id"]] != 1}
    yield from (f"not one record of links: {url}" for url in wrong)
    yield from (f"links without their page: {name}" for name in listed - with_links)


def finished(result, orders=()):
    """`orders` are the events that the operator's orders must have caused."""
    if (events := [event["event"] for event in result.events]) != ["started", *orders, "finished"]:
        yield f"events: {events}"
        return
    event = result.finished[0]
    if (said := (event["pages"], event["unfetched"])) != (found := (len(result.pages), len(result.unfetched))):
        yield f"finished counts {said}, and there are {found}"
    ranges = {(each["topic"], each["partition"]): range(each["start"], each["end"]) for each in event["offsets"]}
    for topic, partition, offset in result.places:
        if offset not in ranges.get((topic, partition), ()):
            yield f"finished does not cover offset {offset} of {topic} [{partition}]"


def _polite(web):
    for site in web.sites:
        if (least := min(gaps(site), default=60)) < web.delay_of(site):
            yield f"impolite: {site.origin} was asked twice in {least:.4f} s"


def _repeats(web, result, faults):
    """A page must come from its URL's last request: one after that was for work that was already committed."""
    requests = defaultdict(list)
    for request in web.log:
        if request.status != 500:
            requests[request.url].append(request)
    for page in result.pages:
        made = requests[page["url"]]
        if not made or int(page["headers"]["x-serial"]) != made[-1].serial:
            yield f"requested again after the request that gave its page: {page['url']}"
    for url, made in requests.items():
        if len(made) > 1 + len(faults):
            yield f"requested {len(made)} times in {len(faults)} faults: {url}"
        for request in made[:-1]:
            if not any(start <= request.at <= end for start, end in faults):
                yield f"repeated with no fault to excuse it: {url}"
