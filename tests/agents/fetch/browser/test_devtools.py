"""Which of the browser's requests and headers are passed on."""

import pytest

from crawlstream.agents.fetch.browser.devtools import RefusedError, request_from_devtools


def test_only_plain_headers_and_web_urls_are_passed_on():
    headers = {"X-Key": "k", "Host": "b", "Sec-CH-UA": "c", "Proxy-Authorization": "d", "X-Bad": "a\r\nb", "a b": "c"}
    request = {"url": "HTTP://A.test:80/a#b", "method": "GET", "headers": headers}
    passed = request_from_devtools(request)
    assert (passed.url, passed.headers) == ("http://a.test/a", (("x-key", "k"),))
    for change in ({"url": "file:///a"}, {"url": "http://a.test/" + "a" * 99_999}, {"hasPostData": True}):
        with pytest.raises(RefusedError):
            request_from_devtools(request | change)
