# Every op, also the cheap ones, which makes about twice as many events.
steps: 10-20
host_tracer_level: 3
