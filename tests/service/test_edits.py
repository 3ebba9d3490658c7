"""A course's folder changing under a server that has no sandbox of its own, as `blocklab api` has none."""

import shutil

from serving import eventually

from blocklab.authoring.new import new_course, new_lab
from blocklab_server.domain import labs
from blocklab_server.edits import Follower
from blocklab_server.site import ensure_site


def test_a_folder_that_is_lost_or_replaced_whole_is_followed(service, tmp_path, monkeypatch):
    monkeypatch.setattr("blocklab_server.edits.GLANCE_MS", 100)
    course, shown = tmp_path / "course", []
    new_course(course, ["en"], bundled=False)
    new_lab(course, "first", "python")
    service.settings = service.settings.model_copy(update={"course": course})
    follower = Follower(service, ensure_site(course, print), shown.append, print, launcher=None)
    follower.refresh()
    assert list(service.labs) == ["first"]
    manifest = (course / "course.toml").read_text()
    (course / "course.toml").write_text("")
    follower.refresh()
    assert "course.toml: it is empty" in service.course_faults[0]
    (course / "course.toml").write_text(manifest)

    with follower.following():
        course.rename(tmp_path / "old")
        eventually(lambda: "it is gone" in str(service.course_faults))
        assert "def centre" in service.labs["first"].starter
        new_lab(shutil.copytree(tmp_path / "old", tmp_path / "new"), "second", "c")
        (tmp_path / "new").rename(course)
        eventually(lambda: not service.course_faults)
    assert (shown[-1] / "en/labs/second/index.html").is_file()
    with service.db() as db:
        assert labs.current_versions(db) == {id: service.labs[id].version for id in ("first", "second")}
