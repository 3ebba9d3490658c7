"""Each lab's rules, and the changes that an instructor makes to grades."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
