"""Starting and stopping Prefect's server. Importing this package does not import Prefect."""

from knnflow.server.recorder import Recorder, recording

__all__ = ["Recorder", "recording"]
