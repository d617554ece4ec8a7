"""The one exception that stands for a user's mistake."""


class ClaimsError(ValueError):
    """Bad input or a broken rule. Its message is complete, so it is shown without a traceback."""
