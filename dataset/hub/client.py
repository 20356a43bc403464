"""Requests to the Hub, tried again while that may help, and otherwise explained."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from huggingface_hub import constants, errors, get_session, get_token
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    disable_progress_bars,
    httpx,
    parse_ratelimit_headers,
)

from ...core.command import say
from ...core.errors import UnglassError
from ...core.parallel import parallel_map
from .ids import Kind

Item = TypeVar("Item")
Answer = TypeVar("Answer")

WAITS_S = (1, 2, 4, 8)
MAX_WAIT_S = 330  # The Hub counts requests over five minutes.
SILENCE_S = 120
LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a write token from hf.co/settings/tokens."
_MOVED_ON = 412  # Someone committed in between. Whoever asks again looks at that commit first.


class UnreachableError(UnglassError):
    """The Hub has not answered, and may later."""


def ask(request: Callable[[], Answer], repo: str, kind: Kind = "dataset") -> Answer:
    """Return what `request`, about `repo`, gives. It must be safe to repeat."""
    if (token := get_token()) and not (token.isascii() and token.isprintable()):
        raise UnglassError(f"The Hugging Face token has characters that no token has. {LOG_IN}")
    waits = iter(WAITS_S)
    while True:
        if _bound_silence not in (hooks := get_session().event_hooks["request"]):
            hooks.append(_bound_silence)
        try:
            return request()
        except UnglassError:
            raise
        except Exception as error:
            trouble, least_s = _diagnose(error, repo, kind)
        trouble = trouble.replace(token, "…") if token else trouble
        if least_s is None:
            raise UnglassError(trouble)
        if (wait_s := next(waits, None)) is None or least_s > MAX_WAIT_S:
            raise UnreachableError(
                f"{trouble} Run the same command later, and it goes on from here."
            )
        say(f"{trouble} Trying again in {max(wait_s, least_s)} s.")
        time.sleep(max(wait_s, least_s))


def transfer(
    move: Callable[[Item], Answer], items: Sequence[Item], at_once: int, label: str
) -> list[Answer]:
    """Move files under one progress bar, in place of the client's bar for each."""
    with disable_progress_bars():
        return list(parallel_map(move, items, at_once, label))


def _bound_silence(request: httpx.Request) -> None:
    """The client would wait for ever on a connection that has died without a word."""
    limits = request.extensions["timeout"]
    request.extensions["timeout"] = {name: s or SILENCE_S for name, s in limits.items()}


def _diagnose(error: Exception, repo: str, kind: Kind) -> tuple[str, int | None]:
    """Return what went wrong, and the least seconds to wait, or None if waiting will not help."""
    for cause in _causes(error):
        if isinstance(cause, errors.HfHubHTTPError):
            return _refusal(cause, repo, kind)
        if isinstance(cause, errors.OfflineModeIsEnabled):
            raise UnreachableError(f"{repo} needs the Hub, but HF_HUB_OFFLINE is set. Unset it.")
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
        raise error  # It is about a local file.
    # Uploads and downloads wrap their troubles, and Xet's come as plain errors.
    broken = httpx.TransportError, json.JSONDecodeError, OSError, RuntimeError
    if any(isinstance(cause, broken) for cause in _causes(error)):
        return f"The connection to {constants.ENDPOINT} failed.", 0
    if isinstance(error, ValueError):
        return f"The Hub cannot take {repo}: {' '.join(str(error).split())}", None
    raise error


def _refusal(error: errors.HfHubHTTPError, repo: str, kind: Kind) -> tuple[str, int | None]:
    status, headers = error.response.status_code, error.response.headers
    said = " ".join((error.server_message or "").split())[:400]
    if status == 429:
        limit, after = parse_ratelimit_headers(headers), headers.get("Retry-After", "")
        wait_s = limit.reset_in_seconds if limit else int(after) if after.isdecimal() else 0
        return "The Hub limits how often it is asked (429).", wait_s
    if status >= 500 or status in (408, _MOVED_ON):
        return (
            f"The Hub {'has moved on' if status == _MOVED_ON else 'is in trouble'} ({status}).",
            0,
        )
    if isinstance(error, errors.GatedRepoError):
        message = f"{repo} is gated. Log in, and ask for access on its page of the Hub."
    elif isinstance(error, errors.RepositoryNotFoundError):
        message = f"The Hub has no {kind} {repo}. If it is private, run `hf auth login`."
    elif isinstance(error, errors.RevisionNotFoundError):
        message = f"{repo} has no such tag, branch or commit. Check what follows the @."
    elif status == 401:
        message = f"The Hub does not know this token. {LOG_IN}"
    elif status == 403:
        message = f"This token has no right to do that to {repo} ({said}). {LOG_IN}"
    else:
        message = f"The Hub refused a request about {repo} ({status}): {said}"
    return message, None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
