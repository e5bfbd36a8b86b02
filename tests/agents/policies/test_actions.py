import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlstream.agents.policies.actions import action_in_url, has_credentials, marked_actions
from crawlstream.schemas.options import JobOptions, check_options
from tests.agents.parse.pages import SEEDED, soup
from tests.support.documents import read_document

SITE = "https://site.example"
SECRET = "9f86d081884c7d659a2feaa0c55ad015"

# By application, the targets that have a verb.
VERBS = {
    "WordPress": """
        /wp-admin/post.php?post=7&action=trash&_wpnonce=ab12 /wp-admin/post.php?post=7&action=untrash
        /wp-login.php?action=logout /wp-admin/comment.php?c=3&action=approvecomment&do=approve
        /wp-admin/comment.php?action=deletecomment&c=3 /wp-admin/plugins.php?action=deactivate&plugin=a%2Fa.php
        /wp-admin/themes.php?action=activate&stylesheet=b /wp-admin/users.php?action=delete&user=2
        /wp-admin/edit.php?action=-1&action2=trash /wp-admin/update.php?action=upgrade-plugin&plugin=a
    """,
    "WooCommerce": """
        /?add-to-cart=12 /shop/?add_to_wishlist=12 /cart/?remove_item=c20ad4 /my-account/customer-logout/
        /cart/?remove_coupon=x /cart/?cancel_order=true&order_id=5 /cart/?empty-cart=1
    """,
    "DokuWiki": "/doku.php?id=start&do=logout /doku.php?id=a&do=revert&rev=1 /doku.php?do[delete]=1 /a?do=subscribe",
    "MediaWiki": """
        /wiki/Special:UserLogout /index.php?title=Special:UserLogout&returnto=A /wiki/special%3Auserlogout
        /index.php?title=A&action=delete /index.php?title=A&action=rollback /index.php?title=A&action=watch
        /index.php?title=A&action=purge /w/index.php?title=Spezial:Abmelden
    """,
    "Django": """
        /admin/logout/ /accounts/logout/?next=/ /admin/auth/user/5/delete/ /blog/my-first-post/delete/ /blog/logout/
        /todo/delete/5/ /blog/delete/5 /delete-task/5/ /polls/5/vote/ /newsletter/unsubscribe/abc/ /todo/5/complete
    """,
    "Rails": """
        /users/sign_out /posts/5/delete /posts/destroy/5 /orders/5/cancel /posts/5/like /users/5/follow /signout
        /notifications/mark_all_as_read /products/5/remove_image /docs/5/delete /tags/5/delete /posts/2020/delete
    """,
    "Drupal": """
        /user/logout /?q=user/logout /node/5/delete /comment/5/approve /admin/structure/views/view/a/disable
        /flag/unflag/bookmark/5 /admin/flush
    """,
    "Joomla": """
        /index.php?option=com_users&task=user.logout /administrator/index.php?task=articles.trash&cid[]=5
        /index.php?option=com_users&view=logout /index.php?task=articles.unpublish /index.php?task=cart.add
    """,
    "phpBB": """
        /ucp.php?mode=logout&sid=ab /posting.php?mode=delete&p=5 /ucp.php?mode=delete_cookies /index.php?mark=forums
        /viewtopic.php?t=5&watch=topic /viewtopic.php?t=5&unwatch=topic /posting.php?mode=soft_delete&p=5
    """,
    "Moodle": "/login/logout.php /course/mod.php?delete=5 /course/delete.php?id=5 /course/loginas.php?id=1&user=2",
    "Magento": """
        /customer/account/logout/ /checkout/cart/add/uenc/aHR0/product/5/ /checkout/cart/delete/id/5/
        /wishlist/index/add/product/5/ /catalog/product_compare/add/product/5/ /checkout/cart/updatePost/
    """,
    "GitLab": """
        /g/p/-/jobs/5/retry /g/p/-/jobs/5/erase /g/p/-/pipelines/5/cancel /g/p/toggle_star /admin/users/a/impersonate
        /-/sent_notifications/ab/unsubscribe /-/profile/personal_access_tokens/5/revoke
    """,
    "Jenkins": """
        /logout /job/a/doDelete /job/a/build?delay=0sec /job/a/disable /job/a/12/stop /job/a/12/confirmDelete
        /safeRestart /quietDown /job/a/12/toggleLogKeep /queue/cancelItem?id=5
    """,
    "spellings": """
        /logout.php /LogOut.aspx /Account/LogOff /log-out /LOGOUT /%6Cogout /logout;jsessionid=1 /logout.html /?logout
        /deleteUser?id=5 /deleteUser /deleteuser.php /user_delete.php /delete-account /del.php?id=5 /cart/add
        /cart/add?id=5 /cart.php?a=add&pid=1 /cart.php?action=add /index.php?route=account/logout /?op=remove
        /index.php?r=site%2Flogout /?cmd=DELETE /?ACTION=Delete /?action=%64elete /index.php?mylogout=
        /?a=1;action=delete
        /?page=logout /?delete_id=5 /basket/add/5 /api/items/123e4567-e89b-12d3-a456-426614174000/archive
    """,
    "languages": """
        /abmelden /deconnexion /d%C3%A9connexion /cerrar-sesion /uitloggen /wyloguj /beitrag/5/l%C3%B6schen
        /article/5/supprimer /?action=eliminar /%E5%88%A0%E9%99%A4/5
    """,
}
TOKENS = """
    /wp-admin/admin.php?page=a&_wpnonce={} /wp-admin/admin-ajax.php?_ajax_nonce={} /doku.php?id=a&sectok={}
    /course/view.php?id=2&sesskey={}&edit=on /a?csrfmiddlewaretoken={} /a?_csrf={} /a?authenticity_token={}
    /a?form_key={} /a/b/form_key/{}/ /admin/reports/status/cron?token={} /index.php?option=com_a&{}=1
    /viewforum.php?f=2&hash=9f86d081 /a?__RequestVerificationToken={} /a?atl_token={} /a?csrfKey={} /a?%5Fwpnonce={}
""".replace("{}", SECRET).split()
HARMLESS = {
    "articles": """
        /blog/how-to-delete-your-account /docs/sql-delete.html /sql-delete.html /help/delete-a-repository /wiki/Trash
        /?q=delete /?title=Delete /tag/unsubscribe /tag/unsubscribe/page/2 /products/trash-can /trash-can /wiki/Logout
        /2020/05/trash-talk /2020/05/14/remove-stains/ /docs/Web/JavaScript/Reference/Operators/delete /help/delete
        /docs/commands/delete.html /how-to-log-out-of-gmail /news/vote-count-delayed /search?query=log+out /?s=logout
        /help/delete-account /questions/123/how-do-i-delete-a-branch /manual/en/function.ftp-delete.php /enable-cookies
        /archive/2020 /2020/archive /watch?v=abc /deleted /removals /img/delete.png /wiki/Delete_key
        /subscribe /blog/del-rey
    """,
    "WordPress": """
        /wp-admin/edit.php?post_status=trash&post_type=post /wp-admin/post.php?post=7&action=edit /wp-admin/post-new.php
        /wp-admin/edit.php?trashed=1&ids=7 /wp-login.php?loggedout=true /wp-admin/edit.php?mode=list /?p=5 /feed/
    """,
    "WooCommerce": "/cart/ /checkout/ /shop/?orderby=price /my-account/orders/ /product-category/bags/",
    "DokuWiki": "/doku.php?id=start&do=edit /doku.php?id=a&do=revisions /doku.php?id=delete /doku.php?do=index&sectok=",
    "MediaWiki": """
        /index.php?title=A&action=history /index.php?title=Special:Log&type=delete /wiki/Special:RecentChanges
        /wiki/Wikipedia:Articles_for_deletion /index.php?title=Trash&action=info /wiki/Help:Logging_in
    """,
    "Django and Rails": "/admin/auth/user/5/change/ /admin/auth/user/add/ /posts/5/edit /posts/new /users/sign_in",
    "Drupal": "/node/add/article /node/5/revisions /files/a.jpg?itok=ab12 /?q=node/5 /civicrm/dashboard?reset=1",
    "Joomla": "/index.php?option=com_content&view=article&id=5 /index.php?task=article.edit&id=5",
    "phpBB": "/viewtopic.php?t=5&sid=ab /memberlist.php?mode=viewprofile&u=2 /posting.php?mode=reply&t=5",
    "Moodle": "/course/view.php?id=2 /mod/forum/discuss.php?d=5 /calendar/view.php?view=month",
    "Magento": "/checkout/cart/ /customer/account/ /catalogsearch/result/?q=remove /wishlist/",
    "GitLab": "/g/p/-/issues?state=closed /g/p/-/archive/main/p.zip /g/p/-/blob/main/delete.py /g/p/-/merge_requests/5",
    "Jenkins": "/job/a/12/console /job/a/lastBuild/ /job/a/configure /view/all/builds",
    "paging": """
        /a?pageToken=ab /a?page_token=ab /a?nextToken=ab /a?continuation-token=ab /a?cursor=ab /a?$skiptoken=ab
        /oai?resumptionToken=ab /a?annonce=5 /commit?hash=9f86d081884c
    """,
}


def targets(table):
    return [target for text in table.values() for target in text.split()]


@pytest.mark.parametrize("target", targets(VERBS))
def test_a_verb_is_an_action(target):
    assert " says " in action_in_url(SITE + target, tokens=False)
    assert action_in_url(SITE + target)


@pytest.mark.parametrize("target", TOKENS)
def test_a_token_is_an_action_and_is_not_quoted(target):
    phrase = action_in_url(SITE + target)
    assert "one-time token" in phrase and SECRET[:8] not in phrase
    assert action_in_url(SITE + target, tokens=False) is None


@pytest.mark.parametrize("target", targets(HARMLESS))
def test_a_page_is_no_action(target):
    assert action_in_url(SITE + target) is None


def test_the_host_is_not_read():
    assert action_in_url("https://logout/") is None


@SEEDED
@given(soup(["/", "?", "&", "=", ";", ".", ":", "%", "%ff", "-", "_", "delete", "cart", "action", "q", "5", SECRET]))
def test_any_url_gets_an_answer_without_its_token(target):
    assert SECRET not in (action_in_url(f"{SITE}/{target}") or "")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, False),
        ({"headers": ["Accept-Language: de", "Referer: https://a.example/"], "crawler_id": "me"}, False),
        ({"domains": {"a.example": {"delay": 1, "cookies": "none", "basic_auth": "none"}}}, False),
        ({"cookies": "session=abc"}, True),
        ({"basic_auth": "secret:a"}, True),
        ({"bearer_auth": "secret:a"}, True),
        ({"headers": "X-Anything: Key secret:a"}, True),
        ({"headers": "X-Api-Key: abc"}, True),
        ({"headers": "PRIVATE-TOKEN: abc"}, True),
        ({"domains": {"a.example": {"cookies": "session=abc"}}}, True),
        ({"domains": {"a.example": {"headers": "Authorization: secret:a"}}}, True),
    ],
)
def test_credentials(options, expected):
    assert has_credentials(JobOptions(**check_options(options))) is expected


def marked(html):
    headers = {"content-type": "text/html"}
    document = read_document(
        SITE + "/", headers, html.encode(), token="a", want_text=False, want_link_text=False, want_anchors=True
    )
    return {url.removeprefix(SITE): phrase for url, phrase in marked_actions(document.anchors).items()}


@pytest.mark.parametrize(
    ("link", "phrase"),
    [
        ("<a href=/a data-method=DELETE>x</a>", "the page marks it as a DELETE request"),
        ("<a href=/a data-turbo-method=post>x</a>", "the page marks it as a POST request"),
        ("<a href=/a hx-delete=/a></a>", "the page marks it as a DELETE request"),
        ("<a href=/a data-method=other>x</a>", "the page marks it as a request other than GET"),
        ("<a href=/a data-confirm=Sure?>x</a>", "the page asks for confirmation before following it"),
        ("<a href=/a onclick='return confirm(1)'>x</a>", "the page asks for confirmation before following it"),
        ("<a href=/a?5><b>Delete</b></a>", 'its text says "delete"'),
        ("<a href=/a?5>Delete this post</a>", 'its text says "delete"'),
        ("<a href=/a?5>Move to Trash</a>", 'its text says "movetotrash"'),
        ("<a href=/a?5><img alt=Remove></a>", 'its text says "remove"'),
        ("<a href=/a>Log out (admin)</a>", 'its text says "logout"'),
        ("<a href=/a><img></a><a href=/a>Sign out</a>", 'its text says "signout"'),
    ],
)
def test_markup_marks_an_action(link, phrase):
    assert list(marked(link).values()) == [phrase]


@pytest.mark.parametrize(
    "links",
    [
        "<a href=/a data-method=get>x</a>",
        "<a href=/sql-delete.html>DELETE</a>",
        "<a href=/?p=5>How to delete a post</a>",
        "<a href=/?p=5>Trash talk</a>",
        "<a href=/posts/5>Show</a><a href=/posts/5 data-method=delete>Destroy</a>",
        "<a href=/posts/5 data-method=delete>Destroy</a><a href=/posts/5><img></a>",
        "<a href=# data-method=delete>Destroy</a>",
    ],
)
def test_markup_leaves_a_page_unmarked(links):
    assert marked(links) == {}


@SEEDED
@given(st.text(), st.none() | st.text())
def test_any_text_and_method_get_an_answer(text, method):
    assert set(marked_actions([(SITE + "/?a", text, method)])) <= {SITE + "/?a"}
