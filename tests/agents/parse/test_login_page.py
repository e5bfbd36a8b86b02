"""Finding and filling in a login form."""

import pytest

from crawlstream.agents.parse.login_page import LoginPage
from crawlstream.schemas.http import Response
from crawlstream.schemas.login import Login

URL = "https://a.test/in/"
VALUES = {"u": "adä", "p": "x"}
FIELDS = "<input name=u><input type=password name=p>"


def submit(html, form=None, charset="utf-8"):
    response = Response(200, {"content-type": f"text/html; charset={charset}"}, body=html.encode())
    page = LoginPage(Login(URL, tuple(VALUES.items()), form), URL, response)
    request = page.submit(page.find_form(), VALUES).request
    return request.url, request.body


@pytest.mark.parametrize("more", ["<input name=email>", "<input type=password name=again>"])
def test_a_form_to_sign_up_is_passed_over(more):
    html = f"<form method=post action=new>{FIELDS}{more}</form><form method=post action=go>{FIELDS}</form>"
    assert submit(html) == (URL + "go", b"u=ad%C3%A4&p=x")


def test_form_may_name_the_button_and_the_pages_encoding_holds():
    html = f"<base href=/x/><form method=post>{FIELDS}<button name=a value=1></button><button name=b value=2></form>"
    assert submit(html, "[name=b]", "windows-1252") == (URL, b"u=ad%E4&p=x&b=2")
