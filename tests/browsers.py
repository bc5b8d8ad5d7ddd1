"""Drives Chromium, Firefox and WebKit through WebDriver. A browser that is missing is skipped.

SPANREADER_BROWSERS lists the ones to use, with commas between. SPANREADER_SCREENSHOTS names a
folder for pictures of the pages.
"""

import contextlib
import os
import shutil
import subprocess
import time

import pytest
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.support.select import Select

BROWSERS = os.environ.get("SPANREADER_BROWSERS", "chromium,firefox,webkit").split(",")


def _program(*names):
    """Selenium is always given a path, because without one it downloads the program."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def _chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser")
    options.add_argument("--headless")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument("--disable-component-update")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr", "firefox")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))


@contextlib.contextmanager
def _webkit():
    """WebKitGTK has no headless mode, so it gets a virtual screen."""
    program = _program("WebKitWebDriver")
    command = [_program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1100x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}"}
            service = webdriver.WebKitGTKService(program, env=environment)
            with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
                yield driver
        finally:
            screen.terminate()


@contextlib.contextmanager
def open_browser(name):
    with {"chromium": _chromium, "firefox": _firefox, "webkit": _webkit}[name]() as driver:
        yield Browser(name, driver)


def wait_for(condition, seconds=30):
    """Calls `condition` until it gives a true value, and returns that."""
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(NoSuchElementException, StaleElementReferenceException):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "The expected state was never reached."
        time.sleep(0.05)


class Browser:
    """Elements are named by CSS selectors. Looking for one waits until it is displayed."""

    def __init__(self, name, driver):
        self.name, self.driver, self.run = name, driver, driver.execute_script

    def visit(self, address):
        self.driver.get("about:blank")  # Otherwise a change of the fragment alone loads nothing.
        self.driver.get(address)

    def find(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].find(x => x.offsetHeight)"
        return wait_for(lambda: self.run(script, selector))

    def texts(self, selector):
        """Of the elements that are displayed now."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(x => x.offsetHeight).map(x => x.textContent.toWellFormed())"""
        return self.run(script, selector)

    def expect(self, selector, text):
        """Waits for an element that contains `text`, and returns all of its text."""
        try:
            return wait_for(lambda: next((x for x in self.texts(selector) if text in x), None))
        except AssertionError:
            pytest.fail(f"No {selector} contains {text!r}: {self.texts(selector)}")

    def click(self, selector, text=""):
        script = """const found = [...document.querySelectorAll(arguments[0])]
            .find(x => x.offsetHeight && x.textContent.includes(arguments[1]));
            found?.scrollIntoView({block: "nearest"});
            return found"""
        wait_for(lambda: self.run(script, selector, text)).click()

    def fill(self, selector, text):
        """Replaces a field's text as pasting would. Not every driver can type an emoji."""
        script = """arguments[0].focus(); arguments[0].select();
            document.execCommand("insertText", false, arguments[1])"""
        self.run(script, self.find(selector), text)

    def value(self, selector):
        return self.find(selector).get_property("value")

    def choose(self, selector, label):
        Select(self.find(selector)).select_by_visible_text(label)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def has_focus(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def is_on_screen(self, element):
        """Whether the element's first line can be seen: not scrolled away, and not covered."""
        script = """const box = arguments[0].getClientRects()[0];
            const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return arguments[0].contains(top)"""
        return self.run(script, element)

    def resize(self, width, height):
        """Only Chromium can be as narrow as a phone. The others stop at about 500 pixels."""
        if self.name == "chromium":
            size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        else:
            self.driver.set_window_size(max(width, 500), height + 80)
        wait_for(lambda: abs(self.run("return innerWidth") - width) < 200)

    def use_dark_scheme(self, dark):
        """Only Chromium can be told to."""
        if self.name == "chromium":
            scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def scrolls_sideways(self):
        return self.run("const x = document.documentElement; return x.scrollWidth > x.clientWidth")

    def screenshot(self, name):
        if folder := os.environ.get("SPANREADER_SCREENSHOTS"):
            self.driver.save_screenshot(f"{folder}/{name}-{self.name}.png")
