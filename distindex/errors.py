"""The errors that distindex raises on purpose."""


class DistindexError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""


class UnreadableImageError(Exception):
    """One input is not a usable image. A build lists it and goes on."""


def require_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise DistindexError(f"{name} must be at least 1, not {count}.")
