"""Turns a response into the values that the login policy takes."""

import asyncio
from typing import NamedTuple

from crawlstream.agents.parse.login_page import LoginPage
from crawlstream.agents.parse.obstacles.phrases import is_login_url
from crawlstream.agents.parse.source import is_cheap_to_parse
from crawlstream.agents.policies.actions import logs_out
from crawlstream.agents.policies.login import Answer, is_login_page
from crawlstream.schemas.http import Response
from crawlstream.schemas.login import Login
from crawlstream.schemas.obstacles import LOGIN


class Reading(NamedTuple):
    """A response's page, and what counts of it."""

    page: LoginPage
    answer: Answer


async def read_response(login: Login, url: str, response: Response) -> Reading:
    if is_cheap_to_parse(response.body):
        return _read(login, url, response)
    return await asyncio.to_thread(_read, login, url, response)


def _read(login: Login, url: str, response: Response) -> Reading:
    page = LoginPage(login, url, response)
    location = page.location
    leads_to_login = location is not None and (is_login_page(login.url, location) or is_login_url(location))
    marked = None
    if page.is_html:
        marked = page.matches_success if login.success else any(logs_out(*each) for each in page.controls())
    is_wall = page.shows_form or page.obstacle == LOGIN
    return Reading(page, Answer(url, response.status, location, leads_to_login, is_wall, marked, page.matches_success))
