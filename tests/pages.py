"""audiograph's own servers, and a real browser for their pages."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import httpx
from selenium import webdriver

import helpers

FLAGS = """headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update
disable-sync use-fake-ui-for-media-stream use-fake-device-for-media-stream""".split()
# Keeps what a page plays, and the microphones that it opens.
WATCHING = """
window.played = [], window.microphones = [];
const { start } = AudioBufferSourceNode.prototype, { getUserMedia } = MediaDevices.prototype;
AudioBufferSourceNode.prototype.start = function () { played.push(this); start.call(this); };
MediaDevices.prototype.getUserMedia = async function (wishes) {
  microphones.push(await getUserMedia.call(this, wishes));
  return microphones.at(-1);
};
"""


class Address(str):
    """`host:port`, with the server's `process`."""


@contextlib.contextmanager
def serving(first, *options, prelude="", command="serve"):
    script = f"{prelude}\nfrom audiograph.cli import main; main()"
    words = [sys.executable, "-c", script, command, first, "--port", 0, *options]
    with subprocess.Popen([*map(str, words)], stderr=subprocess.PIPE) as process:
        try:
            while not (found := re.search(r"http://(\S+)", line := process.stderr.readline().decode())):
                assert line and "Traceback" not in line, process.stderr.read().decode()
            address = Address(found[1])
            address.process = process
            httpx.get(f"http://{address}/", trust_env=False, timeout=60).raise_for_status()
            yield address
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            assert "Traceback" not in (told := process.communicate(timeout=30)[1].decode()), told


class Browser(webdriver.Chrome):
    """Its microphone hears `helpers.scene` over and over."""

    def __init__(self, folder):
        options = webdriver.ChromeOptions()
        options.binary_location = helpers.program("chromium")
        sound = helpers.write(folder / "mic.wav", helpers.scene(rate=48000), 48000)
        for flag in [*FLAGS, f"use-file-for-fake-audio-capture={sound}", *["no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(f"--{flag}")
        options.add_argument("--host-resolver-rules=MAP plain.test 127.0.0.1")  # a name that is no secure context
        options.add_argument("--no-proxy-server")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        options.add_experimental_option("prefs", {"download.default_directory": str(folder / "saved")})
        super().__init__(options, webdriver.ChromeService(helpers.program("chromedriver")))
        self.folder = folder / "saved"
        self.execute_cdp_cmd(
            "Page.addScriptToEvaluateOnNewDocument", {"source": f"if (isSecureContext) {{{WATCHING}}}"}
        )

    def reset(self):
        self.get("about:blank")
        self.resize(1200, 700)
        self.get_log("browser")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 1000}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def open(self, address, status, token=""):
        self.get("about:blank")
        self.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": f"http://{address}", "storageTypes": "all"})
        self.get(f"http://{address}/{token and f'#token={token}'}")
        self.shows("status", status)

    def part(self, name):
        return self.find_element("id", name)

    def parts(self, selector):
        return self.find_elements("css selector", selector)

    def texts(self, selector):
        return self.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector
        )

    def shows(self, name, pattern):
        def is_shown():
            time.sleep(0.03)  # asking takes the page's time
            return re.search(pattern, self.texts(f"#{name}")[0])

        try:
            helpers.until(is_shown, 90)
        except AssertionError:
            raise AssertionError(f"#{name} lacks `{pattern}`: {self.texts('body')} {self.get_log('browser')}") from None

    def press(self, keys):
        webdriver.ActionChains(self, duration=0).send_keys(keys).perform()

    def choose(self, *paths):
        self.part("file").send_keys("\n".join(map(str, paths)))

    def saved(self, button, name):
        (path := self.folder / name).unlink(missing_ok=True)
        self.part(button).click()
        return helpers.until(lambda: path.exists() and path.read_text(), 20)

    def last_played(self):
        """Its samples and their rate."""
        script = """const { buffer, playbackRate } = played.pop() ?? {};
            return buffer && [[...buffer.getChannelData(0)], buffer.sampleRate * playbackRate.value]"""
        return helpers.until(lambda: self.execute_script(script), 20)

    def shades(self, name):
        """How many different values a canvas holds."""
        script = (
            "const c = arguments[0]; return new Set(c.getContext('2d').getImageData(0, 0, c.width, c.height).data).size"
        )
        return self.execute_script(script, self.part(name))

    def fits(self, *names):
        """Whether these parts are whole on the screen, and nothing makes the page wider."""
        script = """return document.documentElement.scrollWidth <= screen.width && [...arguments].every(name => {
            const box = document.getElementById(name).getBoundingClientRect();
            return box.height > 20 && box.right <= screen.width && box.bottom <= innerHeight;
        })"""
        return self.execute_script(script, *names)
