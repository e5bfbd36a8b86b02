"""Cookies among the requests of one `fetch` hook."""

import re

import httpx
import pytest

from crawlstream.agents.fetch.cookies import CookieJar
from tests.agents.fetch.site import response


def setting(*cookies):
    return response(b"page", *(b"Set-Cookie: " + cookie for cookie in cookies))


def cookies_sent(site):
    return [b"".join(re.findall(rb"(?i)\r\ncookie: ([^\r]*)", request)) for request in site.requests]


@pytest.mark.parametrize(
    ("set_cookie", "expected"),
    [
        (b"new=2; Path=/", b"old=1; new=2"),
        (b"new=\xe9; Path=/; Domain=site.test", b"old=1; new=\xe9"),
        (b"old=2; Path=/", b"old=2"),
        (b"old=; Path=/; Max-Age=0", b""),
        (b"old=; Path=/; Expires=Thu, 01 Jan 1970 00:00:00 GMT", b""),
        (b"old=2", b"old=1"),  # only for /account
        (b"new=2; Path=/; Domain=other.test", b"old=1"),
        (b"new=2; Path=/; Secure", b"old=1"),
    ],
)
async def test_a_later_request_has_the_cookies_of_an_earlier_response(net, plugins, set_cookie, expected):
    async def fetch(request, send):
        await send(httpx.Request("POST", request.url.join("/account/login")))
        return await send(request)

    net.configure(wrap=plugins({"fetch": fetch}).wrap)
    net.dns.add("www.site.test", "127.0.0.1")
    site = await net.serve(setting(set_cookie), response())
    await net.fetch(site.url_for("www.site.test"), cookie="old=1")
    assert cookies_sent(site) == [b"", expected]


async def test_new_requests_get_them_and_the_hooks_own_value_wins(net, plugins):
    async def fetch(request, send):
        await send(request)
        await send(httpx.Request("POST", request.url))
        await send(httpx.Request("GET", request.url, headers={"Cookie": "a=mine"}))
        return await send(request)

    net.configure(wrap=plugins({"fetch": fetch}).wrap)
    site = await net.serve(setting(b"a=1"), setting(b"a=2", b"b=3"), response())
    await net.fetch(site.url)
    await net.fetch(site.url)  # keeping them between fetches is for the job's jar
    assert cookies_sent(site)[:5] == [b"", b"a=1", b"a=mine; b=3", b"a=2; b=3", b""]


@pytest.mark.parametrize("returned", [0, 2])
async def test_the_jobs_jar_gets_the_cookies_of_every_response(net, plugins, returned):
    async def fetch(request, send):
        paths = ("/", "/account/login", "/")
        responses = [await send(httpx.Request("GET", request.url.join(path))) for path in paths]
        return responses[returned]

    net.configure(wrap=plugins({"fetch": fetch}).wrap)
    site = await net.serve(setting(b"session=guest"), setting(b"session=ann; Path=/", b"step=2"), setting(b"last=3"))
    jar = CookieJar("127.0.0.1")
    jar.update(site.url, (await net.fetch(site.url)).set_cookies, 0)
    assert jar.header(site.url, 0) == "session=ann; last=3"
    assert jar.header(site.url + "account/x", 0) == "step=2; session=ann; last=3"
