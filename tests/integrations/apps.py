"""Real web applications on loopback. Each is a context manager that gives an App, and stops it afterwards.

Each has twenty topics, whose text is "Revision 3 of topic N", and the account USER with PASSWORD. The wikis, gitweb and
cgit come from ../shared/real-apps/serve.sh, WordPress from Debian's package, and Django from PyPI.
"""

import contextlib
import getpass
import shutil
import socket
import sqlite3
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.integrations import tools
from tests.support.processes import ROOT, Process, until

SERVE = ROOT.parent / "shared" / "real-apps" / "serve.sh"
WORDPRESS = Path("/usr/share/wordpress")
USER = "reader"
PASSWORD = "reader-password-1"
TOPICS = [f"Revision 3 of topic {number}." for number in range(1, 21)]

_START_SECONDS = 400  # the first start may install packages
_WORDPRESS_CONFIG = """<?php
define('DB_NAME', 'wp'); define('DB_USER', 'root'); define('DB_PASSWORD', ''); define('DB_HOST', 'localhost:{socket}');
define('WP_HTTP_BLOCK_EXTERNAL', true); define('DISABLE_WP_CRON', true); define('AUTOMATIC_UPDATER_DISABLED', true);
define('WP_HOME', '{url}'); define('WP_SITEURL', WP_HOME); define('WP_CONTENT_DIR', __DIR__ . '/wp-content');
$table_prefix = 'wp_';
if (!defined('ABSPATH')) define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
"""
_WORDPRESS_INSTALL = """
define('WP_INSTALLING', true); $_SERVER['HTTP_HOST'] = '{address}';
function wp_new_blog_notification() {{}}
require 'www/wp-load.php'; require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('Topics', 'admin', 'admin@example.com', true, '', wp_generate_password());
$user = wp_insert_user(['user_login' => '{user}', 'user_pass' => '{password}', 'role' => 'editor']);
for ($i = 1; $i <= 20; $i++) wp_insert_post([
    'post_title' => "Topic $i", 'post_content' => "Revision 3 of topic $i.", 'post_status' => 'private',
    'post_author' => $user,
]);
"""
_DJANGO_FILL = """
from django.contrib.auth.models import Group, User
User.objects.create_superuser({user!r}, password={password!r})
for name in {topics!r}:
    Group.objects.create(name=name)
"""


@dataclass
class App:
    """A running application. `url` has no slash at its end, and `server.log` names the requests that it got."""

    url: str
    folder: Path
    server: Process
    content: Callable[[], object] | None = None  # what its users have written, to compare before and after
    end_sessions: Callable[[], object] | None = None  # logs everyone out, on the server's side


@contextlib.contextmanager
def served(name, folder, host="127.70.0.1"):
    """dokuwiki, mediawiki, gitweb or cgit, as serve.sh sets it up: readable by anyone."""
    if not SERVE.exists():
        pytest.skip(f"{SERVE} is absent")
    address = _free_address(host)
    with _listening([SERVE, name, address, folder], folder, address) as server:
        yield App(f"http://{address}", folder, server)


@contextlib.contextmanager
def dokuwiki(folder, host="127.70.0.1", *, private=False):
    """With `private`, only the start page is open to strangers."""
    with served("dokuwiki", folder, host) as app:
        data = folder / "www" / "data"
        if private:
            (folder / "www/conf/acl.auth.php").write_text("*\t@ALL\t0\nstart\t@ALL\t1\n*\t@user\t8\n")
        app.content = lambda: {
            path: path.read_bytes()
            for part in ("pages", "attic", "media")
            for path in (data / part).rglob("*")
            if path.is_file()
        }
        sessions = folder / "sessions"
        sessions.mkdir(exist_ok=True)
        (folder / "www/conf/local.protected.php").write_text(f"<?php session_save_path('{sessions}');")

        def end_sessions():
            # The second is the key to a cookie by which DokuWiki would log the user in again by itself.
            for path in (*sessions.iterdir(), data / "meta" / "_htcookiesalt2"):
                path.unlink()

        app.end_sessions = end_sessions
        yield app


@contextlib.contextmanager
def mediawiki(folder, host="127.70.0.2", *, private=False):
    """With `private`, only the main page is open to strangers."""
    with served("mediawiki", folder, host) as app:
        database = folder / "data" / "my_wiki.sqlite"
        if private:
            with (folder / "LocalSettings.php").open("a") as settings:
                settings.write("$wgGroupPermissions['*']['read'] = false; $wgWhitelistRead = ['Main Page'];\n")
        written = ("page_title, page_latest from page", "* from revision", "* from watchlist", "* from logging")
        app.content = lambda: [_sqlite(database, f"select {each}") for each in written]
        app.end_sessions = lambda: _sqlite(database, "update user set user_token = lower(hex(randomblob(16)))")
        yield app


@contextlib.contextmanager
def wordpress(folder, host="127.70.0.3"):
    """The topics are private posts, and the account is an editor's."""
    if not (WORDPRESS.exists() and shutil.which("mariadbd")):
        pytest.skip("it needs Debian's wordpress, wordpress-theme-twentytwentythree, php-cli and mariadb-server")
    address = _free_address(host)
    url = f"http://{address}"
    socket_file = folder / "socket"
    shutil.copytree(WORDPRESS, folder / "www", ignore=shutil.ignore_patterns(".htaccess", "languages"))
    shutil.copytree("/var/lib/wordpress/wp-content/themes", folder / "www/wp-content/themes", dirs_exist_ok=True)
    (folder / "www/wp-config.php").write_text(_WORDPRESS_CONFIG.format(socket=socket_file, url=url))

    def sql(statement):
        return _run(["mariadb", "--no-defaults", "-u", "root", "-S", socket_file, "-Ne", statement], folder)

    flags = ["--no-defaults", f"--datadir={folder / 'db'}", f"--user={getpass.getuser()}"]
    _run(["mariadb-install-db", *flags, "--auth-root-authentication-method=normal"], folder)
    with Process(["mariadbd", *flags, "--skip-networking", f"--socket={socket_file}"], folder / "db.log") as database:
        database.wait_for("ready for connections")
        sql("create database wp")
        _run(["php", "-r", _WORDPRESS_INSTALL.format(address=address, user=USER, password=PASSWORD)], folder)
        with _listening(["php", "-d", "opcache.enable_cli=1", "-S", address, "-t", "www"], folder, address) as server:
            yield App(
                url,
                folder,
                server,
                # Opening the dashboard or an empty editor makes an auto-draft, which WordPress lists nowhere.
                content=lambda: sql(
                    "select ID, post_status, post_title, post_content, post_modified from wp.wp_posts "
                    "where post_status != 'auto-draft'; select * from wp.wp_comments; select * from wp.wp_terms"
                ),
                end_sessions=lambda: sql("delete from wp.wp_usermeta where meta_key = 'session_tokens'"),
            )


@contextlib.contextmanager
def django_admin(folder, host="127.70.0.4"):
    """The topics are the names of groups, and the account is a superuser's."""
    address = _free_address(host)
    python = tools.django_python()
    manage = [python, "manage.py"]
    database = folder / "db.sqlite3"
    _run([python, "-m", "django", "startproject", "topics", "."], folder)
    with (folder / "topics/settings.py").open("a") as settings:
        settings.write(f"ALLOWED_HOSTS = [{host!r}]\n")
    _run([*manage, "migrate"], folder)
    _run([*manage, "shell", "-c", _DJANGO_FILL.format(user=USER, password=PASSWORD, topics=TOPICS)], folder)
    queries = ["select * from auth_group", "select username, password from auth_user", "select * from django_admin_log"]
    with _listening([*manage, "runserver", "--noreload", address], folder, address) as server:
        yield App(
            f"http://{address}",
            folder,
            server,
            content=lambda: [_sqlite(database, query) for query in queries],
            end_sessions=lambda: _sqlite(database, "delete from django_session"),
        )


@contextlib.contextmanager
def _listening(command, folder, address):
    host, _, port = address.partition(":")

    def accepts():
        assert server.alive, server.log
        with socket.socket() as client:
            return client.connect_ex((host, int(port))) == 0

    with Process(command, folder / "server.log") as server:
        until(accepts, lambda: f"a server at {address}:\n{server.log}", _START_SECONDS)
        yield server


def _free_address(host):
    with socket.create_server((host, 0)) as server:
        return f"{host}:{server.getsockname()[1]}"


def _run(command, folder):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
    return done.stdout


def _sqlite(database, statement):
    with contextlib.closing(sqlite3.connect(database, timeout=30, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()
