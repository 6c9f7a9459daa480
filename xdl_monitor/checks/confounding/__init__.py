"""Is the model confounded with a protected attribute?"""

from xdl_monitor.checks.confounding.check import Confounding

__all__ = ["Confounding"]
