"""What Triops raises."""

import builtins


class Error(RuntimeError):
    """A refused call or bad data. The message names the operator and the cause."""

    __module__ = "triops"

    is_deferred = False
    """Whether it reports bad data that a GPU recorded, and not a fault in this call's arguments."""


class IndexError(Error, builtins.IndexError):
    """An index, or a `dim`, that is out of range."""

    __module__ = "triops"


class LinAlgError(Error):
    """A matrix that is singular or indefinite, or on which an iteration did not converge."""

    __module__ = "triops"


class UnsupportedError(Error, NotImplementedError):
    """The backend has no such operator."""

    __module__ = "triops"
