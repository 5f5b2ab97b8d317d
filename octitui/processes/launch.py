"""Runs a worker's module. Until that calls `serve`, its imports go an eighth faster."""

import gc
import runpy
import sys

gc.disable()
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
