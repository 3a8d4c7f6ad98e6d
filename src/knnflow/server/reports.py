"""Reports on knnflow's own server, behind the password of Prefect's UI."""

import asyncio
from pathlib import Path
from uuid import UUID

import httpx
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from knnflow.errors import KnnflowError
from knnflow.report.redrawing import current_page
from knnflow.server.password import has_password
from knnflow.server.states import LINEAGE_LABEL
from knnflow.store.lineage import Lineage
from knnflow.store.run import Run

_PRIVATE = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}

# A link cannot carry a password. The UI keeps it in the browser's storage, so this page asks again.
_ASK_AGAIN = """<!doctype html><meta charset="utf-8"><title>knnflow</title>
<p id="status">Opening the report.</p>
<script>
(async () => {
  const headers = {Authorization: "Basic " + localStorage.getItem("prefect-password")};
  const answer = await fetch(location.pathname, {headers});
  const text = await answer.text(), status = document.getElementById("status");
  if (answer.ok) {
    document.open();
    document.write(text);
    document.close();
  } else if (answer.status === 401) {
    status.innerHTML = '<a href="/">Sign in to Prefect</a>, then open this address again.';
  } else {
    status.textContent = text;
  }
})();
</script>"""


def report_address(flow_run: UUID, run_id: str) -> str:
    """The report's address on whichever port the server is later started."""
    return f"/reports/{flow_run}/{run_id}"


def route() -> Route:
    return Route("/reports/{flow_run:uuid}/{run_id}", _answer)


async def _answer(request: Request) -> Response:
    if not has_password(request.headers):
        return HTMLResponse(_ASK_AGAIN, 401, _PRIVATE)
    lineage, run_id = await _lineage_of_flow_run(request), request.path_params["run_id"]
    if lineage is None or run_id not in lineage.run_ids():
        return PlainTextResponse("That run is not in its store. It may have been pruned.", 404)
    try:
        page = await asyncio.to_thread(current_page, Run(lineage.path / run_id))
    except KnnflowError as error:
        return PlainTextResponse(str(error), 410)
    return HTMLResponse(page, headers=_PRIVATE)


async def _lineage_of_flow_run(request: Request) -> Lineage | None:
    """Ask this very server's API, as the caller."""
    async with httpx.AsyncClient(transport=httpx.ASGITransport(request.app)) as api:
        answer = await api.get(
            f"{request.base_url}api/flow_runs/{request.path_params['flow_run']}",
            headers={"Authorization": request.headers["authorization"]},
        )
    folder = answer.json().get("labels", {}).get(LINEAGE_LABEL)
    return Lineage(Path(folder)) if folder else None
