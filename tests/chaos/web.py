"""The sites of the fault harness. They grow until told to stop, so that every fault strikes in mid-crawl."""

import random
import threading

from tests.support.sites import Reply, Site, page, redirect, text

DELAY = 0.1
CRAWL_DELAY = 0.25  # of the first site


class Web:
    def __init__(self, seed, domains=8):
        self.growing = True
        self.extra = {}  # replies by URL that a scenario adds; the next new page links to them
        self._seed = seed
        self._lock = threading.Lock()
        self._replies = {}  # decided at the first request, so that a repeat gets the same
        self._leads_to = {}
        self._unlinked = []
        self._stumbled = set()
        self.sites = [Site(self._answer) for _ in range(domains)]
        self.seeds = [site / "page/0" for site in self.sites]

    def close(self):
        for site in self.sites:
            site.stop()

    @property
    def log(self):
        return sorted((request for site in self.sites for request in list(site.log)), key=lambda request: request.at)

    def count(self):
        return sum(len(site.log) for site in self.sites)

    def delay_of(self, site):
        return CRAWL_DELAY if site is self.sites[0] else DELAY

    def add(self, url, reply, leads_to=()):
        with self._lock:
            self.extra[url], self._leads_to[url] = reply, list(leads_to)
            self._unlinked.append(url)

    def reachable(self):
        found, rest = set(), list(self.seeds)
        while rest:
            if (url := rest.pop()) not in found:
                found.add(url)
                rest += self._leads_to.get(url, ())
        return found

    def _answer(self, request):
        with self._lock:
            if request.target.startswith("/flaky/") and request.url not in self._stumbled:
                self._stumbled.add(request.url)
                return Reply("", 500)
            if request.url not in self._replies:
                self._replies[request.url] = self.extra.get(request.url) or self._decide(request.url, request.target)
            return self._replies[request.url]

    def _decide(self, url, target):
        origin = url.removesuffix(target)
        here = [site.origin for site in self.sites].index(origin)
        dice = random.Random(f"{self._seed} {here} {target}")
        other = dice.choice(self.sites[1:])
        kind, _, name = target[1:].partition("/")
        if target == "/robots.txt":
            return text("User-agent: *\nDisallow: /closed/\n" + (f"Crawl-delay: {CRAWL_DELAY}\n" if not here else ""))
        if kind == "moved":
            self._leads_to[url] = [other / f"landing/{here}-{name}"]
            return redirect(self._leads_to[url][0])
        links = []
        if kind == "page":
            number = int(name)
            links = [f"{origin}/page/{dice.randint(0, number)}", dice.choice(self.seeds)]
            if self.growing:
                links += [f"{origin}/page/{number + step}" for step in (1, 2, 3)] + self._unlinked
                self._unlinked = []
                rare = {other / f"leaf/{here}-{name}": 0.3, other / f"closed/{here}-{name}": 0.1}
                rare |= {f"{origin}/moved/{name}": 0.1, f"{origin}/flaky/{name}": 0.03}
                links += [link for link, chance in rare.items() if dice.random() < chance]
        self._leads_to[url] = links
        return page(*links, after=dice.choice([0, 0, 0.02, 0.15]))
