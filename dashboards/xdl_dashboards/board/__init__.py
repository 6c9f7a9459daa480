"""What the dashboards say and chart. `xdl_evidently` puts it in Evidently."""
