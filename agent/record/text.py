"""Text from a model or a file, made safe to record and to print."""


def one_line(text: str, length: int = 160) -> str:
    """Return the text on one line, with nothing in it that a terminal would act on."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(printable.split())[:length]
