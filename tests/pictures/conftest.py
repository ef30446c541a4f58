import pytest

from tests.pictures.browser import Visit, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a page, which must meet no error, fetch nothing but local files and add no image."""
    visits = []

    def open_file(file):
        visits.append(Visit(browser, file))
        return visits[-1]

    yield open_file
    for one in visits:
        others = [url for url in one.requests[1:] if not url.startswith("file:///")]
        assert (one.errors, others, one.page.locator("img").count()) == ([], [], 0)
        assert one.page.title().endswith("Tonearm")
        one.page.close()
