"""Times calls in Extism's own runtime, compiled once and with a new instance for each.

The arguments are a plugin, a function and its input. For each line of standard input, it calls
for that many seconds and prints the median in microseconds. It uses the C interface directly, so
that little of the time is Python's.
"""

import statistics
import sys
import time
from pathlib import Path

from extism_sys import ffi, lib

wasm = Path(sys.argv[1]).read_bytes()
function, data = sys.argv[2].encode(), sys.argv[3].encode()
error = ffi.new("char **")
compiled = lib.extism_compiled_plugin_new(wasm, len(wasm), ffi.NULL, 0, True, error)
assert compiled, ffi.string(error[0])


def timed_call() -> float:
    start = time.perf_counter()
    plugin = lib.extism_plugin_new_from_compiled(compiled, error)
    status = lib.extism_plugin_call(plugin, function, data, len(data))
    length = lib.extism_plugin_output_length(plugin)
    lib.extism_plugin_free(plugin)
    seconds = time.perf_counter() - start
    assert status == 0 and length > 0
    return seconds


for line in sys.stdin:
    end, samples = time.perf_counter() + float(line), []
    while time.perf_counter() < end:
        samples.append(timed_call())
    print(statistics.median(samples) * 1e6, flush=True)
