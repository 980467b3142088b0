"""The one error that is the user's to fix, and addresses as they may be shown."""

import re


class InputError(ValueError):
    """Bad input, options or set-up. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(re.sub(r"://\S+", lambda found: public_address(found[0]), message))


def public_address(location: str) -> str:
    """Take the password, query and token out of an address. Other text is returned as it is."""
    if "://" not in location:
        return location
    # A password may hold / and @. Digits alone after the colon are a port.
    return re.sub(r"(?<=://)[^/@:]*:(?!\d+(?:[/;?]|$))[^?;]*@|[?;]\w+=.*", "", location)
