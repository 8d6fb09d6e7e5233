import pytest
from driving import Viewer, chromium, serving


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def demo_url(private_home):
    with serving() as url:
        yield url


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab, which is closed after the test."""
    viewers = []

    def opened(url, **more):
        viewers.append(Viewer(browser, url, **more))
        return viewers[-1]

    yield opened
    for viewer in viewers:
        viewer.close()
