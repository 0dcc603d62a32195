"""Refusals and warnings."""

from kaiki.messages import Message


class KaikiError(ValueError):
    """A refusal. It names the column, value or row at fault, and says what to do."""

    def __init__(self, template: str, /, **values: object) -> None:
        super().__init__(template)
        self.message = Message(template, **values)

    def __str__(self) -> str:
        return self.message.render()


class KaikiWarning(UserWarning):
    """Something puts a result in doubt. The model's notes say the same."""

    def __init__(self, message: Message) -> None:
        super().__init__(message)
        self.message = message


def missing_extra(extra: str) -> KaikiError:
    """The refusal for a feature whose optional dependencies are not installed."""
    return KaikiError(
        'This needs the "{extra}" extra. In the folder of your Kaiki clone, run: pip install ".[{extra}]"',
        extra=extra,
    )
