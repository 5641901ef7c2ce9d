"""What a way of capturing a framework's events has to do in Python."""

from __future__ import annotations


class Capture:
    """This base class captures nothing, which leaves a profile with steps alone."""

    framework = "unknown"
    path = "steps"

    def start(self) -> None:
        """Called when recording starts."""

    def stop(self) -> None:
        """Called after start, while the window is still open."""

    def wants_restart(self) -> bool:
        """Asked after each recorded step."""
        return False
