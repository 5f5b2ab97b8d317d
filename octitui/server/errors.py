"""How a request is refused."""

from octitui.errors import OctituiError, SetupError

_CODES = {
    400: "validation_error",
    401: "authentication_error",
    402: "quota_exceeded_error",
    403: "permission_error",
    404: "not_found_error",
    405: "validation_error",
    409: "protocol_error",
    413: "validation_error",
    429: "rate_limit_error",
}


class RefusedError(OctituiError):
    def __init__(self, status: int, reason: str, retry_after: int | None = None) -> None:
        super().__init__(reason)
        self.status, self.retry_after = status, retry_after
        self.code = _CODES.get(status, "internal_error")

    @classmethod
    def of(cls, error: OctituiError) -> "RefusedError":
        if isinstance(error, cls):
            return error
        return cls(400 if isinstance(error, SetupError) else 500, str(error))
