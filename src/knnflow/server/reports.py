"""Reports on knnflow's own server, behind the password of Prefect's UI."""

from uuid import UUID


def report_address(flow_run: UUID, run_id: str) -> str:
    """The report's address on whichever port the server is later started."""
    return f"/reports/{flow_run}/{run_id}"
