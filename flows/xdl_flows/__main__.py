from xdl_flows.cli import main

main()
