"""Forms are filled in as a browser does."""

from email import message_from_bytes

import pytest

from crawlstream.agents.parse.dom import parse_html
from crawlstream.agents.parse.forms import MULTIPART, encode_fields, fill_form

BUTTONS = "<form><input type=submit name=find value=Find><button name=do value=a></button><button name=do value=b>"


def filled(html, overrides=None):
    return fill_form(parse_html(html).select_one("form"), overrides or {})


@pytest.mark.parametrize(
    ("html", "overrides", "expected"),
    [
        ("<form><input type=hidden name=t value='a b'><input name=q><input value=x>", {}, "t=a+b&q="),
        ("<form><input name=q value=old><input name=z>", {"new": ["1", "2"], "q": "x", "z": None}, "q=x&new=1&new=2"),
        ("<form><input type=checkbox name=a checked><input type=checkbox name=b>", {}, "a=on"),
        ("<form><input type=radio name=r value=1><input type=RADIO name=r value=2 checked>", {}, "r=2"),
        ("<form><input name=a disabled><fieldset disabled><input name=b></fieldset><input name=c>", {}, "c="),
        ("<form><select name=s><option disabled>No<option> A  b </select>", {}, "s=A+b"),
        ("<form><select name=s multiple><option selected>1<option>2<option selected value=c>3", {}, "s=1&s=c"),
        ("<form><textarea name=t>\na\nb</textarea>", {}, "t=a%0D%0Ab"),
        ("<input name=a form=f><form id=f><input name=b form=g></form><input name=c>", {}, "a="),
        ("<input name=a><table><form><tr><td><input name=b></td></tr></form></table><input name=c>", {}, "b="),
        ("<form><input type=reset name=r><button type=button name=b></button><input type=image>", {}, "x=0&y=0"),
        (BUTTONS, {}, "find=Find"),
        (BUTTONS, {"do": "b"}, "do=b"),
        (BUTTONS, {"__EVENTTARGET": "pager"}, "__EVENTTARGET=pager"),
    ],
)
def test_fields(html, overrides, expected):
    assert encode_fields(filled(html, overrides).fields)[1].decode() == expected


def test_the_button_may_change_the_action_and_method():
    assert filled("<form action=' /a '>")[:2] == ("/a", "GET")
    assert filled("<form action=/a><button formaction=/b formmethod=post>")[:2] == ("/b", "POST")


def test_what_the_encoding_lacks_becomes_a_reference():
    assert encode_fields([("q", "é☃")], encoding="cp1252")[1] == b"q=%E9%26%239731%3B"


def test_a_name_cannot_add_a_part():
    content_type, body = encode_fields([('a"\nb', "1\n--x"), ("c", "2")], MULTIPART)
    parts = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body).get_payload()
    assert [part.get_param("name", header="content-disposition") for part in parts] == ["a%22%0D%0Ab", "c"]
    assert [part.get_payload() for part in parts] == ["1\r\n--x", "2"]
