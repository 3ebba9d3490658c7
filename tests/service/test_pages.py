"""The course, the desk and the dashboard, as the server renders them."""

import html
import re
import string
from pathlib import Path

import pytest
from serving import LINK

import blocklab_server
from blocklab import checkup
from blocklab_server.messages import say
from blocklab_server.web.listing import highlighted_lines

MARKUP = "<img src=x onerror=alert(1)>"


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_the_root_leads_to_the_course_in_the_readers_language(visitor):
    for asked, language in [("zh-CN,zh;q=0.9", "zh"), ("en-GB", "en"), ("fr", "en")]:
        page = visitor.get("/", headers={"Accept-Language": asked}, follow_redirects=True)
        assert (page.url.path, page.status_code) == (f"/{language}/", 200)


def test_every_response_carries_the_security_headers(visitor):
    for path in ("/en/", "/sign-in", "/api/labs", "/static/desk.js", "/nothing"):
        headers = visitor.get(path).headers
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "default-src 'self'" in headers["Content-Security-Policy"]
        assert ("unsafe-inline" in headers["Content-Security-Policy"]) == (path == "/en/")


def test_signing_in_leads_back_to_the_page_that_was_asked_for(visitor):
    assert visitor.get("/dashboard?lang=zh").headers["Location"] == "/sign-in?next=%2Fdashboard%3Flang%3Dzh&lang=zh"


def test_a_cell_shows_the_best_score_and_leads_to_the_code(person, lab):
    learner, instructor = person(name="learner-in-a-cell"), person("instructor")
    learner.grade(lab.id, lab.solution)
    learner.grade(lab.id, "\n\n" + lab.solution.replace("return hidden_states + branch_update", "return undefined"))

    dashboard = instructor.get("/dashboard/gradebook", params={"search": "IN-A-CELL"}).text
    address, grade = re.search(rf'href="([^"]*lab={lab.id})">(.*?)</a>', dashboard).groups()
    assert text_of(grade) == str(lab.max_score)
    cell = instructor.get(html.unescape(address)).text
    assert [text_of(line) for line in re.findall(r'class="marked">(.*?)</li>', cell)] == ["return undefined"]
    newest = re.search(r'href="(/submissions/[^"]*)"', cell)[1]
    marked = re.findall(r'<li id="L\d+" class="marked">(.*)</li>', instructor.get(newest).text)
    assert [text_of(line) for line in marked] == ["return undefined"]


def test_a_fault_of_the_whole_file_is_said_once(person, lab):
    learner = person()
    report = learner.grade(lab.id, "x = 1\ny = (\n")
    desk = html.unescape(learner.get(f"/desk/labs/{lab.id}").text)
    assert desk.count(report["message"]) == desk.count("#L2") == 1


def test_an_instructor_adds_a_learner_and_gets_their_link(person, visitor):
    instructor = person("instructor", browser=True)
    added = instructor.post("/dashboard/users", data={"name": "学生 1"})
    visitor.post(re.search(r'class="secret">([^<]*)', added.text)[1])
    assert "学生 1" in visitor.get("/account").text
    assert visitor.get("/dashboard").status_code == 403
    for name, status in [("学生\u30001", 409), (" ", 422), ("x" * 65, 422), ("a\0b", 422)]:
        assert instructor.post("/dashboard/users", data={"name": name}).status_code == status


def test_an_instructor_makes_links_for_learners_only(person):
    instructor = person("instructor", browser=True)
    assert LINK.search(instructor.post(f"/dashboard/users/{person().user.id}/link").text)
    assert instructor.post(f"/dashboard/users/{person('instructor').user.id}/link").status_code == 403


def test_what_people_write_stays_text(person, lab):
    learner, instructor = person(name=MARKUP), person("instructor")
    source = (
        f"print({MARKUP!r}, '\\0\\x1b[31m')\ndef residual_update(a, b):\n    raise OSError({MARKUP!r} + '\\ud800')\n"
    )
    report = learner.grade(lab.id, source, f"{MARKUP}.py")
    assert report["status"] == "graded"
    for client, path in [
        (instructor, "/dashboard/gradebook?search=" + MARKUP),
        (instructor, f"/dashboard/users/{learner.user.id}"),
        (instructor, f"/submissions/{report['id']}"),
        (learner, f"/desk/labs/{lab.id}"),
        (learner, f"/desk/submissions/{report['id']}/events"),
    ]:
        page = client.get(path).raise_for_status().text
        assert html.escape(MARKUP) in page and MARKUP not in page, path
        assert "\0" not in page and "\x1b" not in page, path
    assert instructor.get("/dashboard/gradebook?search=%00%25").status_code == 200


def test_the_language_switch_stays_on_the_page(person, lab):
    instructor = person("instructor")
    page = instructor.get(f"/dashboard/users/{instructor.user.id}?lab={lab.id}&lang=en").text
    other = instructor.get(html.unescape(re.search(r'id="language-switch" href="([^"]*)"', page)[1]))
    assert '<html lang="zh">' in other.text
    assert f"{instructor.user.name} · {lab.manifest.title.zh}" in other.text


def test_every_message_exists_is_used_and_has_the_same_fields_in_both_languages():
    package = Path(blocklab_server.__file__).parent
    files = [
        path for path in package.rglob("*") if path.suffix in (".py", ".html") and package / "site" not in path.parents
    ]
    files.remove(doctor := package / "checkup.py")  # it shares the catalogue of the learner's checkup
    assert set(re.findall(r'\bsay\("([\w-]+)"', doctor.read_text("utf-8"))) <= set(checkup.say.entries)
    code = "".join(path.read_text("utf-8") for path in files)
    composed = tuple(re.findall(r"""(?:\bt\(|set key = )["'](\w+_)["'] ~""", code))  # such as "role_" ~ user.role
    composed += tuple(re.findall(r"""\bsay\(f"(\w+_)\{""", code))  # such as f"audit_{action}"
    assert set(re.findall(r"""\b(?:say|t)\(["'](\w+)["'][,)]""", code)) <= set(say.entries)
    for key, text in say.entries.items():
        assert key.startswith(composed) or re.search(f"""["']{key}["']""", code), key
        english, chinese = ({part[1] for part in string.Formatter().parse(s)} - {None} for s in (text.en, text.zh))
        assert english == chinese, key


@pytest.mark.parametrize("language", ["python", "c"])
@pytest.mark.parametrize("filler", ["", "x" * 1000])
def test_a_listing_keeps_the_files_line_numbers(language, filler):
    lines = highlighted_lines(f'\n\n/* """\n\f\u2028{filler}\n""" */\nlast < 1', language)
    assert len(lines) == 6
    assert text_of(lines[5]) == "last < 1"
