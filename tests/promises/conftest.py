import pytest

from tests.promises.releases import RELEASES, check_out


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """Each past release's checkout in turn."""
    return check_out(RELEASES[request.param], tmp_path_factory.mktemp("release"))
