"""A learner's progress through the course: a page of its own, and marks for the course's navigation."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response

from blocklab_server.domain import comments, progress
from blocklab_server.web import pages
from blocklab_server.web.context import Db, Lang, Svc, Viewer

router = APIRouter(include_in_schema=False)


@router.get("/progress")
def progress_page(request: Request, service: Svc, db: Db, viewer: Viewer, language: Lang) -> Response:
    labs = service.labs
    course = progress.of_user(db, viewer, labs)
    chapter = course.upcoming and service.chapter_url(language, course.upcoming.lab.manifest.chapter)
    remarks = comments.for_user(db, viewer)
    comments.mark_read(db, viewer, remarks)
    return pages.render(request, "progress.html", course=course, chapter=chapter, remarks=remarks, labs=labs)


@router.get("/desk/marks")
def navigation_marks(service: Svc, db: Db, viewer: Viewer, language: Lang) -> Response:
    course = progress.of_user(db, viewer, service.labs)
    chapters = [url for number in course.finished_chapters if (url := service.chapter_url(language, number))]
    commented = {comment.lab for comment in comments.for_user(db, viewer) if comment.read_at is None}
    values = {"course": course, "finished_chapters": chapters, "commented": commented}
    return HTMLResponse(pages.fragment(language, "parts/marks.html", **values))
