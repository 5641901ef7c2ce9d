# Every key of tfprof.yaml, with its default. A key that is commented out
# has no default. docs/configuration.md has the details.
# Generated from settings/keys.inc.

# The version of this file's format. There is only version 1.
format: 1

# The directory that profiles are written to. It must be on a file system that
# all nodes share. The path may use ~, environment variables such as $SCRATCH,
# and %j for the job's id.
logdir: logs

# The training steps to profile, counted from 1. Write one range, such as 10-20,
# or several, such as [10-20, 500-520]. With `none`, the job waits for `tfprof
# capture`.
steps: 10-20

# Use this in place of `steps` to profile by time as well as by steps. For
# example, [{steps: 10-20}, {after: 5m, for: 10s}] profiles steps 10 to 20, and
# then 10 seconds that start 5 minutes into the job.
# windows:

# The ranks to profile. Write `all`, or a list such as [0-3, 8].
ranks: all

# Set this if tfprof does not find your script's steps by itself. Each call of
# this function then counts as one step. For example, train:Trainer.step is the
# method `step` of the class `Trainer` in train.py.
# step_function:

# The name of an NVTX range that your program opens once for each step. Use it
# to mark the steps of a program without Python.
# step_nvtx_range:

# What happens when the script starts TensorFlow's or JAX's profiler itself, as
# with Keras's `profile_batch`. With `adopt`, tfprof records those steps too.
# With `keep`, the script's profiler runs as it would without tfprof, and tfprof
# records no events meanwhile.
script_profiler: adopt

# How much detail is recorded on the CPU. Level 1 costs least, and leaves out
# PyTorch's individual ops. Level 2 records PyTorch's ops, TensorFlow's costly
# ops and tf.data. Level 3 records every op.
host_tracer_level: 2

# How many times a second tfprof looks at which Python line is running, while it
# profiles. With `off`, it takes no such samples.
sample_rate: 100

# How tfprof gets events from the framework. With `auto`, it reads them directly
# from the releases that it knows, which costs less. With `public`, it always
# uses the framework's own profiler.
capture: auto

# Whether GPU work is recorded. With `auto`, it is recorded in each process that
# uses CUDA. `on` does the same, and also warns if there is no GPU driver. `off`
# records none.
gpu: auto

# Whether NVIDIA's tracing library, CUPTI, is detached from the process after
# the profiled steps. With `auto` or `never`, it is only switched off. `always`
# detaches it, which can make later steps faster, but can crash a job that uses
# CUDA graphs.
gpu_detach: auto

# The kinds of GPU events to record, as a list out of kernels, copies, calls,
# labels, synchronisation and allocations. `auto` means [kernels, copies,
# calls], and adds labels under TensorFlow or XLA.
gpu_records: auto

# Whether each GPU's clock speed, power, temperature and other counters are
# recorded.
gpu_counters: on

# The path of NVIDIA's tracing library, libcupti. Without this key, tfprof
# searches for it.
# cupti:

# Whether to record the ranges that your program and its libraries mark with
# NVTX.
nvtx: on

# Profile the job again and again, this many steps apart. For example, `every:
# 1000` with `every_length: 10` profiles steps 1000-1009, 2000-2009 and so on.
every: off

# How many steps are profiled each time that `every` comes round.
every_length: 10

# How many of the profiles that `every` makes are kept. Older ones are deleted.
# Write `all` to keep them all.
keep: 5

# Record all the time, and keep this many of the latest steps in memory. For
# example, with `look_back: 20`, a slow step, a crash or a hang gives a profile
# of the 20 steps that led up to it. `tfprof capture --last` also needs this
# key.
look_back: off

# The most memory that each rank may use for the steps that `look_back` keeps.
look_back_memory: 64MiB

# With `look_back`, a step counts as slow if it takes more than this many times
# the median step. For example, with 3 and a median of 100 ms, a step of over
# 300 ms gives a profile.
slow_step: 3

# After `look_back` has given a profile, the same kind of trouble gives no other
# for this long. For example, with 5m, slow steps give at most one profile in 5
# minutes, but a crash in that time still gives one.
trigger_pause: 5m

# If no step ends for this long, tfprof writes the Python stack of each rank to
# the job's log, to show where the job hangs. It never ends the job.
hang_timeout: 5m

# How the clocks of the nodes are aligned. `auto` and `mpi` use MPI, and fall
# back on ZeroMQ, which is less exact. `zmq` uses ZeroMQ without trying MPI.
clock: auto

# The name or path of the mpirun that tfprof starts to align the clocks. It need
# not be the launcher of your job.
mpirun: mpirun

# The network that tfprof uses between nodes, as an interface or a subnet, such
# as ib0, ib* or 10.1.0.0/16. With `auto`, it listens on all of them.
interface: auto

# The range of TCP ports that tfprof may listen on, such as 20000-20019. Set it
# if a firewall admits only some ports. With `auto`, it takes any free port.
ports: auto

# Where tfprof's own processes run when the job's tasks are bound to cores. With
# `auto`, they may also use cores that no task is bound to. With `task`, they
# stay on the cores of their task.
helper_cores: auto

# The CPU priority at which profiles are written when the job's tasks are bound
# to cores. With `auto`, training comes first, so a profile can appear late.
# With `normal`, it appears sooner, but training slows down meanwhile.
publish_priority: auto

# The size of the shared memory through which each rank hands its events to
# tfprof. Raise it if the log says that events were lost because the buffer was
# full.
buffer: 32MiB

# The size limit for one node's profile file. If a range of steps would give a
# larger file, it is split between steps into several profiles.
max_file_size: 256MiB

# The size limit for all the job's profiles together, such as 10GB. At this
# size, profiling stops and training continues.
max_output: none

# How much space tfprof leaves free for the job's own files on the disk of the
# logs directory, such as 50GB. With `auto`, it takes at most half of the free
# space: if 10 GB are free at the start, it uses up to 5 GB.
leave_free: auto

# How many nodes run tfprof-aggregator, the process that gathers the ranks'
# events and writes the profile. `auto` starts one for each 1,024 tasks.
aggregators: auto

# Turn this on if you start tfprof-aggregator yourself, on a node of its own.
# Otherwise tfprof starts it on the job's first node.
external_aggregator: off

# How long tfprof waits for a rank, or for one of its own processes, that has
# stopped answering. After that, it continues without it.
timeout: 60s
