"""The class: who is in it, and in which role."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
