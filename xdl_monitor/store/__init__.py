"""The SQL store: the single source of truth, from which every report and dashboard is rebuilt.

Start at `open_store`, which gives the `Store` of one audit name. `tables` has the schema.
"""

import lazy_loader

# The names in __init__.pyi are imported on first use, since the tables take a while to define.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
