import pytest

from tests.support.chromium import chromium_tab


@pytest.fixture(scope="module")
def browser():
    with chromium_tab() as tab:
        yield tab
