"""Labs as the database holds them: each version that a server has served, and the instructor's rules."""

import dataclasses
from pathlib import Path

import msgspec
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import rows
from blocklab_server.models import LabRule, LabVersion, Submission
from blocklab_server.service import Service


def publish(service: Service, labs: dict[str, Lab] | None = None) -> None:
    """Make these labs, or the server's own, the ones that workers grade with, for the jobs that are waiting too."""
    labs = service.labs if labs is None else labs
    with service.db.begin() as db:
        db.execute(update(LabVersion).where(LabVersion.is_current).values(is_current=False))
        for lab in labs.values():
            content = msgspec.json.encode(dataclasses.replace(lab, folder=Path(), public={}), enc_hook=str).decode()
            rows.put(db, LabVersion, {"lab": lab.id, "version": lab.version}, is_current=True, content=content)
            outdated = (Submission.job.is_not(None), Submission.lab == lab.id, Submission.job_version != lab.version)
            db.execute(update(Submission).where(*outdated).values(job_version=lab.version, queue=lab.manifest.queue))
    service.labs = labs  # only now, or a submission could name a version that no worker can read


def current_versions(db: Session) -> dict[str, str]:
    rows = db.execute(select(LabVersion.lab, LabVersion.version).where(LabVersion.is_current))
    return {row.lab: row.version for row in rows}


def stored(db: Session, lab_id: str, version: str) -> Lab:
    """A lab that can be graded with. It has no folder, and so no starter or task."""
    content = db.get_one(LabVersion, (lab_id, version)).content
    return msgspec.json.decode(content, type=Lab, dec_hook=lambda kind, value: kind(value))


def set_require_gpu(db: Session, lab: Lab, required: bool) -> None:
    """It holds at once, for the jobs that are waiting too."""
    rows.put(db, LabRule, {"lab": lab.id}, require_gpu=required)
    db.commit()


def requiring_gpu(db: Session) -> set[str]:
    return set(db.scalars(select(LabRule.lab).where(LabRule.require_gpu)))
