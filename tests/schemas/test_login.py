"""The option `login`, as users write it."""

import pytest

from crawlstream.jobs.jobfile import read_job_file
from crawlstream.schemas.errors import InputError
from crawlstream.schemas.jobs import SPEC, JobSpec
from crawlstream.schemas.login import Login, names_account
from crawlstream.schemas.option_checks import check_stored
from crawlstream.schemas.options import JobOptions, check_options

LOGIN = {"url": "https://a.test/login", "fields": {"user": "ada", "pw": "secret:pw"}}


def test_a_job_file_has_one_for_the_job_and_for_sites_and_they_can_be_stored(tmp_path):
    (tmp_path / "job.toml").write_text("""
        [login]
        url = "https://a.test/login"
        success = ".me"
        [login.fields]
        "user[name]" = "ada"
        "user[password]" = "secret:pw"
        remember = 1
        [domains."b.test".login]
        url = "https://b.test/in"
        fields = { p = "secret:b" }
        sites = "ID.test"
        [domains."blog.a.test"]
        login = "none"
    """)
    spec = JobSpec("job", JobOptions(**read_job_file(tmp_path / "job.toml")[1]))
    options = SPEC.from_record(SPEC.to_record(spec)).options
    check_stored(options)
    fields = (("user[name]", "ada"), ("user[password]", "secret:pw"), ("remember", "1"))
    assert options.login == Login("https://a.test/login", fields, success=".me")
    other = Login("https://b.test/in", (("p", "secret:b"),), sites=("id.test",))
    assert [table.login for table in options.domains] == [other, Login()]


@pytest.mark.parametrize(
    ("login", "cause"),
    [
        ("ada:hunter22", "must be a table"),
        (LOGIN | {"url": "https://ada:hunter22@a.test/"}, "url must be the address"),
        (LOGIN | {"password": "hunter22"}, "but not password"),
        (LOGIN | {"fields": {}}, "fields must name"),
        (LOGIN | {"fields": {"wpPassword": "hunter22"}}, "would be written to Kafka"),
        (LOGIN | {"fields": {"user": {"pw": "hunter22"}}}, "is a table"),
        (LOGIN | {"fields": {"remember": True}}, "A checkbox takes"),
        (LOGIN | {"success": "a[href"}, "success must be a CSS selector"),
    ],
)
def test_a_mistake_is_named_and_the_password_is_not(login, cause):
    with pytest.raises(InputError, match=cause) as error:
        check_options({"login": login})
    assert "hunter22" not in str(error.value)


def test_a_users_name_is_told_from_the_password():
    assert all(map(names_account, ["u", "log", "wpName", "user[email]", "login", "user_id"]))
    assert not any(map(names_account, ["p", "pwd", "login[password]", "user[kennwort]", "otp"]))
