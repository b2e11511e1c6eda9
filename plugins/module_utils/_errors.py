"""The one error that the collection raises on purpose."""


class ReaperError(Exception):
    """A fault with a cause that an admin can act on. The message names it."""
