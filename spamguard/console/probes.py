"""`/metrics` and `/healthz`, for programs on this machine. They need no login, and no database."""

import os

from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from spamguard.daemon.counters import PROBLEMS, counters
from spamguard.daemon.metrics import Metrics
from spamguard.settings.address import Address

MAX_DATABASE_LAG_SECONDS = 10  # Workers look four times a second, but may wait for another's write.

_SIGNS_OF_A_PROXY = ("forwarded", "via", "x-forwarded-", "x-real-ip")


def metrics(request: Request) -> Response:
    if not _is_local(request):
        return _refusal()
    state = request.app.state
    collector = Metrics(state.service.home, state.service.pipeline.model, daemon=os.getppid())
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(collector), media_type=media_type)


async def health(request: Request) -> Response:
    """503 only if mail cannot flow. What all machines lack at once must not take them all out of service."""
    if not _is_local(request):
        return _refusal()
    wanted, serving = len(counters.workers), counters.responsive(counters.workers)
    faults = {
        "workers": serving < wanted,
        "model": request.app.state.service.pipeline.model is None,
        "database": counters.database_lag() > MAX_DATABASE_LAG_SECONDS,
        "reload": counters.total(PROBLEMS) > 0,
    }
    problems = [part for part, is_faulty in faults.items() if is_faulty]
    if wanted and not serving:
        return JSONResponse({"status": "down", "problems": problems}, 503)
    return JSONResponse({"status": "degraded" if problems else "ok", "problems": problems})


def _is_local(request: Request) -> bool:
    """A proxy on this machine connects from loopback too, but adds a header or passes on its own name."""
    hosts = (request.client.host if request.client else "", request.url.hostname or "")
    is_forwarded = any(name.startswith(_SIGNS_OF_A_PROXY) for name in request.headers)
    return not is_forwarded and all(Address(host, 0).is_loopback for host in hosts)


def _refusal() -> Response:
    return PlainTextResponse("Ask from this machine, at 127.0.0.1 or [::1], and not through a proxy.\n", 403)


ROUTES = [Route("/metrics", metrics), Route("/healthz", health)]
