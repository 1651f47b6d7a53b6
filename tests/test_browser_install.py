"""Playwright's real installer against a loopback mirror, whose browser is a shell script."""

import io
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from orchestrator.errors import SetupError
from scripts.servers import find

NAMES = (
    "chrome-headless-shell-linux64/chrome-headless-shell",
    "chrome-headless-shell-linux-arm64/chrome-headless-shell",
    "ffmpeg-linux",
)


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.script is None:
            self.send_error(404)
            return
        body = io.BytesIO()
        with zipfile.ZipFile(body, "w") as archive:
            for name in NAMES:
                entry = zipfile.ZipInfo(name)
                entry.external_attr = 0o100755 << 16
                archive.writestr(entry, f"#!/bin/sh\n{self.server.script}\n")
        self.send_response(200)
        self.send_header("Content-Length", str(body.tell()))
        self.end_headers()
        self.wfile.write(body.getvalue())

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """The machine has no browser on PATH, and the user is not root."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or "playwright" in name.lower():
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.script = [], "echo Chromium"
        monkeypatch.setenv("PLAYWRIGHT_DOWNLOAD_HOST", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_failed_download_names_its_cause_and_a_later_one_is_kept(mirror, tmp_path):
    mirror.script = None
    with pytest.raises(SetupError, match=r"download of Chromium failed.*404.*PLAYWRIGHT_DOWNLOAD_HOST"):
        find("chromium", tmp_path)

    mirror.script = "echo Chromium"
    browser, downloads = find("chromium", tmp_path), len(mirror.requests)

    assert browser.is_relative_to(tmp_path) and "echo Chromium" in browser.read_text()
    assert find("chromium", tmp_path) == browser and len(mirror.requests) == downloads


def test_a_browser_that_lacks_a_library_says_how_to_get_it(mirror, tmp_path):
    mirror.script = "echo libnss3.so: cannot open shared object file >&2; exit 127"
    with pytest.raises(SetupError, match=r"libnss3\.so.*playwright install-deps chromium"):
        find("chromium", tmp_path)


def test_a_browser_on_path_wins(mirror, tmp_path):
    (tmp_path / "google-chrome").touch(mode=0o755)
    assert find("chromium", tmp_path) == tmp_path / "google-chrome"
    assert mirror.requests == []
