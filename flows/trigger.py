"""Ask a running schedule for a run now."""

import socket

from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound

from knnflow.errors import InputError, suggestion
from knnflow.server import client, home
from knnflow.server.environment import LOOPBACK, users_api_url
from knnflow.server.process import Address
from knnflow.server.states import FLOW_NAME


def start_run(name: str, port: int) -> None:
    """On the server at `PREFECT_API_URL`, or else on knnflow's own at that port."""
    server = None if users_api_url() else _own_server(port)
    with client.connected(server), get_client(sync_client=True) as api:
        try:
            deployment = api.read_deployment_by_name(f"{FLOW_NAME}/{name}")
        except (ObjectNotFound, ValueError):
            names = [each.name for each in api.read_deployments()]
            hint = suggestion(name, names) if names else "Start one with `knnflow schedule`."
            raise InputError(f"There is no schedule {name!r}. {hint}") from None
        api.create_flow_run_from_deployment(deployment.id)


def _own_server(port: int) -> Address:
    try:
        socket.create_connection((LOOPBACK, port)).close()
    except (OSError, OverflowError):
        raise InputError(
            f"No schedule is being served on port {port}. Start it, or give its --port."
        ) from None
    return Address(f"http://{LOOPBACK}:{port}", home.password(), has_ui=True)
