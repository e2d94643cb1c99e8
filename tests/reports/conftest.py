import html
import re
import shutil

import pytest
from typer.testing import CliRunner

from hearing_aid.errors import HearingAidError
from hearing_aid_cli.main import app
from support.needs import need


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails on any console error, dialog or request that is not for a local file."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    trouble = []
    page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:", "blob:")) or trouble.append(request.url),
    )

    def visit(path, fragment=""):
        page.goto(path.as_uri() + fragment)
        return page

    yield visit
    page.close()
    assert not trouble


@pytest.fixture
def text_of():
    """Gives the words of a page, without the cost of a browser."""

    def text_of(path):
        markup = re.sub(r"(?s)<(style|script).*?</\1>", "", path.read_text(encoding="utf-8"))
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())

    return text_of


@pytest.fixture
def command():
    """Runs `hearing-aid`, and gives its exit code and what it said."""

    def command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)))
        if isinstance(result.exception, HearingAidError):
            return 1, str(result.exception)
        assert result.exception is None or isinstance(result.exception, SystemExit), result.exc_info
        return result.exit_code, result.output

    return command
