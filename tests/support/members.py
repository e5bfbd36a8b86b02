"""A site with a login form, for the fake web of `sim` and for a real Site."""

from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, quote, urlsplit

from tests.support.sites import Reply, page, redirect

PASSWORD = "open sesame & 42"
FORM = """<title>Sign in</title><form action="/search"><input name="q"></form>{message}
<form method="{method}" action="{action}"><input type="hidden" name="token" value="{token}">
<input name="user"><input type="password" name="password"><button name="go" value="yes">Sign in</button></form>"""
PROSE = "<p>" + "The tide comes in twice a day, and the boats go out with it. " * 30


def login_for(origin, **more):
    return {"url": f"{origin}/login", "fields": {"user": "ada", "password": "secret:pw"}} | more


class Members:
    """A route for every URL. `/` links to `/page/N`, and all of them are private unless they are in `public`.

    `stranger` is what a visitor without a session gets: "redirect", "wall", "public", "home", or a status.
    `refusal` is the answer to a wrong password: "form", "home" or a status.
    """

    def __init__(self, pages=10, stranger="redirect", refusal="form", log_out_link=True):
        self.paths = ["/", *(f"/page/{number}" for number in range(pages))]
        self.stranger = stranger
        self.refusal = refusal
        self.log_out_link = log_out_link
        self.password = PASSWORD
        self.action = "/session"
        self.method = "post"
        self.landing = "/"
        self.public = set()
        self.special = {}  # by path, the reply for a member, or a function that gives it
        self.lifetime = None  # the pages after which a session ends
        self.latency = 0.01
        self.sessions = {}  # with the pages that each has been given
        self.posts = []
        self._visitors = 0

    def __call__(self, request):
        path = urlsplit(request.url).path
        cookies = {name: each.value for name, each in SimpleCookie(request.headers.get("cookie", "")).items()}
        visitor = cookies.get("sid")
        if path in ("/robots.txt", "/sitemap.xml") and path not in self.special:
            return Reply("", 404)
        if request.method == "POST":
            return self._log_in(dict(parse_qsl(request.body.decode())), visitor)
        if path == "/login":
            return self._form()
        if visitor in self.sessions:
            return self._for_member(path, visitor)
        if path in self.public or path == "/robots.txt":
            return self.special.get(path) or self._page(path, "for all")
        return self._for_stranger(path)

    def _new_cookie(self):
        self._visitors += 1
        return f"visitor{self._visitors}", f"sid=visitor{self._visitors}; Path=/"

    def _form(self, message="", status=200):
        visitor, cookie = self._new_cookie()
        body = FORM.format(message=message, method=self.method, action=self.action, token=f"for-{visitor}")
        return Reply(body, status, {"Content-Type": "text/html", "Set-Cookie": cookie})

    def _log_in(self, fields, visitor):
        self.posts.append(fields)
        if fields == {"token": f"for-{visitor}", "user": "ada", "password": self.password, "go": "yes"}:
            member, cookie = self._new_cookie()
            self.sessions[member] = 0
            return redirect(self.landing, 303, Set_Cookie=cookie)
        if self.refusal == "home":
            return redirect("/")
        if self.refusal == "form":
            return self._form(f'<p class="error">No account has the password {fields["password"]}.</p>')
        return Reply("No.", self.refusal)

    def _for_member(self, path, member):
        self.sessions[member] += 1
        if self.sessions[member] == self.lifetime or path == "/logout":
            del self.sessions[member]
        if special := self.special.get(path):
            return special() if callable(special) else special
        if path in self.public:
            return self._page(path, "for all")
        log_out = '<a href="/logout">Log out</a>' if self.log_out_link else ""
        return self._page(path, f'for members <b class="me">ada</b> {log_out}')

    def _for_stranger(self, path):
        _, cookie = self._new_cookie()  # which must not replace that of a new session
        if self.stranger == "redirect":
            return redirect(f"/login?next={quote(path)}", Set_Cookie=cookie)
        if self.stranger == "home":
            return self._page(path, "for all") if path == "/" else redirect("/")
        if self.stranger == "wall":
            return self._form()
        if self.stranger == "public":
            return self._page(path, "for all")
        return Reply("No.", self.stranger)

    def _page(self, path, words):
        links = self.paths[1:] if path == "/" else ()
        return Reply(page(*links, title=path).body + f"<main><h1>{path} {words}</h1>{PROSE}</main>", after=self.latency)
