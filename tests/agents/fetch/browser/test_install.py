"""Where the browser is looked for."""

from crawlstream.agents.fetch.browser import install


def test_chrome_is_found_in_an_applications_folder(tmp_path, monkeypatch):
    program = tmp_path / "Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(install, "_APPLICATION_FOLDERS", install._APPLICATION_FOLDERS[1:])  # not this machine's own
    assert install.find_browser() == str(program)
