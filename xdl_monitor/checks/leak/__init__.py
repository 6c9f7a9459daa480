"""The leak check: does the model rely on something that is not known when it decides?"""

from xdl_monitor.checks.leak.check import Leak, LeakOptions

__all__ = ["Leak", "LeakOptions"]
