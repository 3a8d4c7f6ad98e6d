"""Prefect's password check, for the routes that its own does not cover."""

import base64
import hmac
import os

from starlette.datastructures import Headers


def has_password(headers: Headers) -> bool:
    expected = base64.b64encode(os.environ["PREFECT_SERVER_API_AUTH_STRING"].encode())
    return hmac.compare_digest(headers.get("authorization", "").encode(), b"Basic " + expected)
