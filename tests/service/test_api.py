"""The JSON API of a running server."""

import io
import json
import socket
import zipfile
from datetime import UTC, datetime

import httpx
import pytest

from blocklab.intake import MAX_SOURCE_BYTES, MAX_UPLOAD_BYTES


def is_chinese(text):
    return any("\u4e00" <= character <= "\u9fff" for character in text)


@pytest.mark.parametrize("lab_id", ["residual-stream", "c-block"])
def test_the_solution_is_accepted_and_gets_full_marks(person, labs, lab_id):
    learner, lab, before = person(), labs[lab_id], datetime.now(UTC)
    accepted = learner.submit(lab.id, lab.solution, lab.filename)
    assert accepted.status_code == 202
    assert [accepted.json()[key] for key in ("status", "score", "seed")] == ["queued", None, None]

    *checks, (last, report) = learner.events(accepted.json()["id"])
    assert last == "report"
    assert (report["status"], report["score"], report["max_score"]) == ("graded", lab.max_score, lab.max_score)
    assert checks == [("check", check) for check in report["checks"]]
    assert [check["id"] for check in report["checks"]] == [check.id for check in lab.checks]
    assert isinstance(report["seed"], int)
    assert before <= datetime.fromisoformat(report["created_at"]) <= datetime.now(UTC)
    assert learner.get(accepted.headers["Location"]).json() == report
    assert list(learner.events(report["id"])) == [*checks, (last, report)]  # the same for a reader who comes late


def test_one_report_is_read_in_either_language(person, lab):
    learner, mistake = person(), lab.mistakes["replaces_state"]
    path = f"/api/submissions/{learner.grade(lab.id, mistake.apply(lab.solution))['id']}"
    for language, options in [
        ("en", {}),
        ("zh", {"params": {"lang": "zh"}}),
        ("zh", {"headers": {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}}),
        ("zh", {"headers": {"Accept-Language": "fr, en;q=0.2, zh-TW;q=0.7, de;q=x"}}),
        ("en", {"params": {"lang": "en"}, "headers": {"Accept-Language": "zh"}}),
    ]:
        named = [check for check in learner.get(path, **options).json()["checks"] if check["mistake"]]
        assert named[0]["mistake"] == "replaces_state"
        assert named[0]["message"].startswith(mistake.text[language])


def test_each_submission_has_its_own_seed_and_the_list_is_newest_first(person, lab):
    learner = person()
    first, second = learner.grade(lab.id, lab.starter), learner.grade(lab.id, lab.solution)
    assert first["seed"] != second["seed"]
    listed = learner.get(f"/api/labs/{lab.id}/submissions").json()
    assert [(item["id"], item["score"]) for item in listed] == [(second["id"], lab.max_score), (first["id"], 0)]
    assert learner.get("/api/labs/c-block/submissions").json() == []


def test_a_syntax_error_is_graded_and_points_at_the_line(person, lab):
    report = person().grade(lab.id, "import torch\n\ndef residual_update(:\n")
    assert (report["status"], report["score"], report["line"]) == ("graded", 0, 3)


@pytest.mark.parametrize(
    ("lab_id", "filename", "content", "status"),
    [
        ("no-such-lab", "solution.py", b"x = 1", 404),
        ("residual-stream", "report.pdf", b"%PDF-1.7", 415),
        ("c-block", "solution.py", b"x = 1", 415),
        ("residual-stream", "solution.py", b"", 422),
        ("residual-stream", "solution.ipynb", b"{", 422),
        ("residual-stream", "solution.py", b"#" * (MAX_SOURCE_BYTES + 1), 413),
        ("residual-stream", "solution.ipynb", b" " * (MAX_UPLOAD_BYTES * 2), 413),
    ],
    ids=["unknown lab", "pdf", "python for c", "empty", "bad notebook", "large source", "large body"],
)
def test_a_refusal_is_in_the_learners_language_and_stores_nothing(person, lab, lab_id, filename, content, status):
    learner = person()
    for language in ("en", "zh"):
        refused = learner.submit(lab_id, content, filename, params={"lang": language})
        assert refused.status_code == status
        assert is_chinese(refused.json()["detail"]) == (language == "zh")
    assert learner.get(f"/api/labs/{lab.id}/submissions").json() == []


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, 422),
        ({"files": {"upload": ("solution.py", "x = 1")}}, 422),
        ({"data": {"file": "x = 1"}}, 422),
        ({"content": "x = 1", "headers": {"Content-Type": "multipart/form-data"}}, 400),
    ],
    ids=["no body", "another field", "not a file", "no boundary"],
)
def test_a_request_without_the_file_is_explained(person, lab, options, status):
    refused = person().post(f"/api/labs/{lab.id}/submissions?lang=zh", **options)
    assert refused.status_code == status
    assert is_chinese(refused.json()["detail"])


def test_a_body_declared_too_large_is_refused_before_it_is_sent(server, lab):
    address = httpx.URL(server.url)
    with socket.create_connection((address.host, address.port), timeout=60) as connection:
        head = f"POST /api/labs/{lab.id}/submissions HTTP/1.1\r\nHost: test\r\nContent-Length: {10**10}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_undeclared_length_is_cut_off(person, lab):
    def body():
        yield b'--b\r\nContent-Disposition: form-data; name="ignored"; filename="a.ipynb"\r\n\r\n'
        yield from [b" " * 2**20] * (MAX_UPLOAD_BYTES // 2**20 + 1)

    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    refused = person().post(f"/api/labs/{lab.id}/submissions?lang=zh", content=body(), headers=headers)
    assert refused.status_code == 413
    assert is_chinese(refused.json()["detail"])


def test_a_notebook_with_large_outputs_is_graded_on_its_code(person, lab):
    outputs = [{"output_type": "stream", "name": "stdout", "text": "x" * 2**22}]
    cell = {"cell_type": "code", "metadata": {}, "source": lab.solution, "outputs": outputs}
    notebook = json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]})
    report = person().grade(lab.id, notebook, "实验 3 (1).ipynb")
    assert (report["score"], report["filename"]) == (lab.max_score, "实验 3 (1).ipynb")


def test_the_limit_is_by_account_and_counts_only_accepted_files(person, lab):
    learner = person()
    assert learner.submit(lab.id, b"%PDF-1.7").status_code == 415
    accepted = [learner.submit(lab.id, "(").raise_for_status() for _ in range(30)]
    refused = learner.submit(lab.id, "(", params={"lang": "zh"})
    assert refused.status_code == 429
    assert 1 <= int(refused.headers["Retry-After"]) <= 60
    assert is_chinese(refused.json()["detail"])
    assert len(learner.get(f"/api/labs/{lab.id}/submissions").json()) == len(accepted)
    assert person().grade(lab.id, "(")["status"] == "graded"


def test_a_repeated_request_with_the_same_key_is_answered_with_the_first_submission(person, lab):
    learner, headers = person(), {"Idempotency-Key": "first"}
    report = learner.report(learner.submit(lab.id, "(", headers=headers).json()["id"])
    again = learner.submit(lab.id, "(", headers=headers)
    assert (again.status_code, again.json()) == (202, report)
    assert learner.submit(lab.id, ")", headers=headers).status_code == 422
    assert learner.submit(lab.id, "(", headers={"Idempotency-Key": "k" * 256}).status_code == 422
    assert len(learner.get(f"/api/labs/{lab.id}/submissions").json()) == 1


def test_a_submission_is_seen_by_its_author_and_by_instructors_alone(person, visitor, lab):
    author, other, instructor = person(), person(), person("instructor")
    id = author.grade(lab.id, lab.starter)["id"]
    for path in (f"/api/submissions/{id}", f"/api/submissions/{id}/events", f"/desk/submissions/{id}/events"):
        statuses = [client.get(path).status_code for client in (author, instructor, other, visitor)]
        assert statuses == [200, 200, 404, 401], path
    statuses = [client.get(f"/submissions/{id}").status_code for client in (author, instructor, other, visitor)]
    assert statuses == [200, 200, 404, 303]
    assert other.get(f"/api/labs/{lab.id}/submissions").json() == []
    assert id not in other.get(f"/desk/labs/{lab.id}").text
    assert visitor.submit(lab.id, lab.solution).status_code == 401


def test_labs_and_their_files_need_no_account(visitor, labs):
    listed = visitor.get("/api/labs?lang=zh").json()
    assert [(item["id"], item["title"]) for item in listed] == [
        (lab.id, lab.manifest.title.zh) for lab in labs.values()
    ]
    for lab in labs.values():
        starter = visitor.get(f"/api/labs/{lab.id}/starter")
        assert starter.text == lab.starter
        assert starter.headers["Content-Disposition"] == f'attachment; filename="{lab.filename}"'
        kit = zipfile.ZipFile(io.BytesIO(visitor.get(f"/api/labs/{lab.id}/kit?lang=zh").content))
        assert kit.read(f"{lab.id}/TASK.md").decode().partition("\n")[0] == lab.task("zh").partition("\n")[0]
        assert kit.read(f"{lab.id}/.blocklab").decode().split() == [lab.id, lab.version]
    assert "/api/labs/{lab}/submissions" in visitor.get("/api/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/nothing", 404),
        ("/api/submissions/%00", 404),
        ("/api/submissions/%ED%A0%80", 404),
        ("/api/labs/%0D%0Ax/starter", 404),
        ("/api/labs/c-block/submissions?page=99999999999999999999", 422),
    ],
)
def test_an_odd_address_gets_a_json_error(person, path, status):
    response = person().get(path, headers={"Accept-Language": "zh"})
    assert response.status_code == status
    assert is_chinese(response.json()["detail"])
