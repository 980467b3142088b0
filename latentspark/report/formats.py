"""Values, spelled for a reader."""


def q_value(q: float) -> str:
    return "<0.001" if q < 0.001 else f"{q:.3f}" if q < 0.1 else f"{q:.2f}"


def money(amount: float | None, currency: str | None = None) -> str:
    """Spell an amount with two decimals, or more where two would round it to nothing."""
    if amount is None:
        return ""
    digits = (
        f"{amount:,.2f}" if abs(amount) >= 0.1 or amount == round(amount, 2) else f"{amount:.3g}"
    )
    return f"{digits} {currency}" if currency else digits


def printable(text: str) -> str:
    """Show control characters as escapes, so that a user's text cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def shortened(text: str, most: int) -> str:
    """Cut the middle out of a long text: ids tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"
