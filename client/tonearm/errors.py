"""The SDK's exceptions, and which one each failure becomes."""

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status


class TonearmError(Exception):
    """Any failure. `reason` is for programs; the message names the cause and the remedy."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message

    @property
    def is_general(self) -> bool:
        """Whether a call about any other file or track would fail in the same way."""
        is_shared = isinstance(self, AccessError | DeadlineError | UnavailableError)
        return is_shared or self.reason in ("UNKNOWN_MODEL", "UNIMPLEMENTED", "INVALID_SETTING")


class AudioError(TonearmError):
    """The file cannot be read or analysed. Sending it again will not help."""


class NotFoundError(TonearmError):
    """There is no track, job or model of that name."""


class InvalidRequestError(TonearmError):
    """An argument is missing, malformed or over a limit."""


class AccessError(TonearmError):
    """The token is missing or wrong, or does not allow this call."""


class UnavailableError(TonearmError):
    """The server could not be reached or could not take the work, even after retries."""


class DeadlineError(TonearmError):
    """The call's time ran out. A change that it asked for may still happen."""


_REASONS: dict[type[TonearmError], str] = {
    AudioError: "EMPTY NOT_AUDIO SILENT TOO_SHORT TOO_LARGE DECODER_FAILED UNREADABLE",
    NotFoundError: "UNKNOWN_TRACK UNKNOWN_JOB UNKNOWN_MODEL",
    InvalidRequestError: "INVALID_REQUEST INVALID_SETTING REQUEST_ID_REUSED",
    AccessError: "UNAUTHENTICATED PERMISSION_DENIED",
    UnavailableError: "UNREACHABLE UNAVAILABLE BUSY DISK_FULL",
    DeadlineError: "DEADLINE_EXCEEDED",
}
_CLASSES = {reason: kind for kind, reasons in _REASONS.items() for reason in reasons.split()}

# A server that stops cancels the calls that it has not begun.
_CONNECTION_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
# What grpc.aio says, in place of the true status, when a call ends just as a request is written.
_LOST_STATUS = "Internal error from Core"


def error_for(reason: str, message: str) -> TonearmError:
    return _CLASSES.get(reason, TonearmError)(reason, message)


def unknown_track(track_id: str) -> NotFoundError:
    message = f"There is no track {track_id[:300]!r}. Check the id, or add the track."
    return NotFoundError("UNKNOWN_TRACK", message)


def error_from_call(call: grpc.RpcError, address: str) -> TonearmError:
    code, details = call.code(), call.details() or ""
    if status := rpc_status.from_call(call):  # type: ignore[arg-type]
        info = ErrorInfo()
        if any(detail.Unpack(info) for detail in status.details):
            return error_for(info.reason, details)
    if code in _CONNECTION_CODES or details == _LOST_STATUS:
        cause = " ".join(details.rpartition("last error: ")[2].split())
        return error_for(
            "UNREACHABLE",
            f"Cannot reach a Tonearm server at {address} ({cause}). "
            "Check the address and TLS settings, and that `tonearm serve` is running.",
        )
    if code is grpc.StatusCode.DEADLINE_EXCEEDED:
        return error_for(code.name, f"{address} did not answer in time. Allow a longer timeout.")
    if code is grpc.StatusCode.UNIMPLEMENTED:
        return error_for(
            code.name, f"{address} does not host this service. Give each service's own address."
        )
    return error_for(code.name, f"The call to {address} failed: {details}")
