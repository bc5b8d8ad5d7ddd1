"""The one exception that stands for a user's mistake."""


class UserError(ValueError):
    """A fault in a file, a flag or a setting. Its message is one line: place, cause, remedy."""
