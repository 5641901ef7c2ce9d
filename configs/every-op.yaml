# Every op, also the cheapest ones.
steps: 10-20
host_tracer_level: 3
