"""The system's headless Chromium, through Playwright."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.llc import tool


class Tab:
    """`problems` holds the errors of the page last opened, and `requests` what it fetched."""

    def __init__(self, page):
        self.page, self.problems, self.requests = page, [], []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: self.problems.append(error))
        page.on("console", lambda line: line.type != "error" or self.problems.append(line.text))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, path):
        self.problems, self.requests = [], []
        self.page.goto(path.as_uri())

    def texts(self, selector):
        return [text.strip() for text in self.page.locator(selector).all_text_contents()]


@contextmanager
def chromium_tab():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=flags)
        yield Tab(browser.new_page(viewport={"width": 1400, "height": 1000}))
        browser.close()
