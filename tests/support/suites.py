"""Public test files, which are kept beside the checkout and not in it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3] / "shared" / "public-suites"


def suite(relative):
    """The path of one of them. Skips the test, or the module that is being collected, when they are absent."""
    if not ROOT.is_dir():
        pytest.skip("../shared/public-suites is absent", allow_module_level=True)
    return ROOT / relative
