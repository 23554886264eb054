"""Records what a function runs, so that it can be run again on other memory."""

from contextvars import ContextVar
from typing import Any

recorder: ContextVar[Any] = ContextVar("recorder", default=None)
