"""`xdl demo`: four weeks of a simulated lender, audited through the Prefect flow."""

from xdl_flows.demo.run import run_demo

__all__ = ["run_demo"]
