"""The one kind of failure that a user can put right."""


class UserError(Exception):
    """Bad input or a bad set-up. Its text is one line that names the cause and says what to do."""


class EntryError(UserError):
    """One of several things that were typed is wrong."""

    def __init__(self, typed: str, problem: str = "", *, said: str = "") -> None:
        super().__init__(said or f"{typed[:200]!r} {problem}")
        self.typed = typed[:200]


def is_out_of_memory(error: BaseException | None) -> bool:
    """Also where it is the cause, as when a library could not be loaded."""
    if error is None:
        return False
    is_unmapped = isinstance(error, ImportError) and "failed to map segment" in str(error)  # glibc's words.
    return isinstance(error, MemoryError) or is_unmapped or is_out_of_memory(error.__cause__)
