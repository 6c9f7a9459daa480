"""Opens whichever kind of log the settings name."""

import re
from collections.abc import Collection

import fsspec

from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError
from xdl_monitor.locations import scheme
from xdl_monitor.traffic.database import DatabaseLog
from xdl_monitor.traffic.files import FileLog
from xdl_monitor.traffic.image_folder import ImageFolder, images_in
from xdl_monitor.traffic.log import Log


def is_database(source: str) -> bool:
    """Whether the source is a URL other than of files, or one is kept in the environment."""
    if protocol := scheme(source):
        return protocol not in fsspec.available_protocols()
    return re.fullmatch(r"\$\{\w+\}", source) is not None


def open_log(source: str, settings: Settings, input_names: Collection[str] = ()) -> Log:
    """The model's `input_names`, and the columns that the settings name, help to find a header."""
    traffic = settings.traffic
    if is_database(source):
        return DatabaseLog(source, settings)
    if traffic.table or traffic.query:
        raise InputError(
            'traffic.table and traffic.query need a source such as "sqlite:///logs.db".'
        )
    is_of_images = traffic.kind == "image" and traffic.features in (None, ("path",))
    if is_of_images and (images := images_in(source, settings.folder)):
        return ImageFolder(source, settings.folder, images)
    named = [*(traffic.features or input_names), traffic.id, traffic.time, traffic.label]
    named.append(traffic.version)
    expected = [name for name in (*named, *settings.policy.protected) if name]
    return FileLog(source, settings.folder, expected, traffic.encoding)
