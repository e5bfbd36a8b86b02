import pytest

from tests.support.handbook import Handbook
from tests.support.nightly import Nightly


@pytest.fixture
def nightly(broker, tmp_path):
    with Handbook(tides=["High at noon.", "Low at six."], knots=["Tie a bowline."], flags=["Hoist it."]) as web:
        yield Nightly(broker, tmp_path, web)
