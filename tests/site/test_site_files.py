"""How the built pages are sent."""

import os

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from blocklab_server.web.site import SitePages

PAGE = "<p>残差</p>" * 500


@pytest.fixture
def client(tmp_path):
    (tmp_path / "zh").mkdir()
    (tmp_path / "zh/index.html").write_text(PAGE, "utf-8")
    app = Starlette(routes=[Mount(f"/{language}", SitePages(language)) for language in ("en", "zh")])
    app.state.site = tmp_path
    return TestClient(app, follow_redirects=False)


def test_a_page_is_compressed_for_those_who_ask_and_is_never_stale(client, tmp_path):
    packed, plain = client.get("/zh/"), client.get("/zh/", headers={"Accept-Encoding": "identity"})
    assert packed.text == plain.text == PAGE
    assert int(packed.headers["Content-Length"]) < int(plain.headers["Content-Length"]) / 10
    assert packed.headers["Vary"] == plain.headers["Vary"] == "Accept-Encoding"
    assert client.get("/zh/", headers={"Range": "bytes=0-2"}).text == "<p>"
    known = {"If-None-Match": packed.headers["ETag"]}
    assert client.get("/zh/", headers=known).status_code == 304
    (tmp_path / "zh/index.html").write_text(PAGE.replace("残差", "梯度"), "utf-8")
    os.utime(tmp_path / "zh/index.html", (1, 1))
    assert "梯度" in client.get("/zh/", headers=known).text


def test_a_language_that_the_course_lacks_leads_to_the_other(client):
    assert client.get("/en/labs/a b/").headers["Location"] == "/zh/labs/a%20b/"
    assert client.get("/zh/labs/absent/").status_code == 404
