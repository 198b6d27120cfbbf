class HydraError(Exception):
    """Something that the operator can mend. Commands print it and exit with 2."""


def kind_of(error: BaseException) -> str:
    """For a failed request, without its text, which can quote a header. A refused certificate says why."""
    cause: BaseException | None = error
    while cause and not hasattr(cause, "verify_message"):
        cause = cause.__cause__ or cause.__context__
    return f"its certificate is refused: {vars(cause)['verify_message']}" if cause else type(error).__name__
