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


@pytest.fixture(scope="session")
def idle_viewers():
    return []


@pytest.fixture
def visit(browser, idle_viewers):
    """Opens an address in a tab of its own. Tabs are used again, since a new one spends seconds compiling scripts."""
    viewers = []

    def opened(url, **more):
        if idle_viewers:
            viewers.append(idle_viewers.pop())
            viewers[-1].arrive(url, **more)
        else:
            viewers.append(Viewer(browser, url, **more))
        return viewers[-1]

    yield opened
    for viewer in reversed(viewers):
        viewer.leave()
        idle_viewers.append(viewer)
