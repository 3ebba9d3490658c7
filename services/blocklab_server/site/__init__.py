"""The course site, built from `docs/` and the labs' tasks and cached by content.

Importing this package loads neither MkDocs nor torch: the build runs in a process of its own.
"""

from blocklab_server.site.cache import ensure_site, release
from blocklab_server.site.errors import SiteError

__all__ = ["SiteError", "ensure_site", "release"]
