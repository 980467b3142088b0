"""The one error that is the user's to fix."""


class InputError(ValueError):
    """Bad input, options or set-up. The message names the cause and the remedy."""
