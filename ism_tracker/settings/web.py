"""Settings of the page's server."""

from dataclasses import dataclass

from ism_tracker.settings.declaration import Settings, setting

DEFAULT_PORT = 8765


@dataclass(frozen=True)
class ServerSettings(Settings):
    """Where the page is served."""

    host: str = setting(
        "127.0.0.1",
        "Address to serve the page on. 0.0.0.0 lets other devices in, with the printed token.",
    )
    port: int = setting(
        DEFAULT_PORT,
        "Port of the page. 0 takes any free one, as the default does when it is in use.",
        (0, 65535),
    )
