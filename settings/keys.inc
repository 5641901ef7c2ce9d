// The config's keys. The members of Config, parsing, the defaults, what agents
// send and compare, configs/schema.json and configs/default.yaml all come from
// these rows:
//
//   TFPROF_KEY(type, member of Config, key, default or "", Scope, ValueKind,
//              description[, variable])
//
// `off`, `all` and `auto` give a number the value 0, and a list no entries.
// With a `variable`, the command's environment has the value unless that is 0
// or empty, which is how the collector and the Python hooks learn of it. The
// aggregator has each value that is no path in JobStore::config().
//
// After a change, run `cmake --build build --target regenerate-configs`, and
// describe the key in docs/configuration.md.

TFPROF_KEY(int, format, "format", "1", kTask, Choice<int>({{"1", 1}}),
           "The version of this file's format. There is only version 1.")
TFPROF_KEY(Path, logdir, "logdir", "logs", kNode, PathName(),
           "The directory that profiles are written to. It must be on a file "
           "system that all nodes share. The path may use ~, environment "
           "variables such as $SCRATCH, and %j for the job's id.")
// Either of the next two keys sets both members. Each list is in order and has
// no overlaps. Times are in milliseconds since the job's start.
TFPROF_KEY(std::vector<StepRange>, windows, "steps", "10-20", kJob, Windows(),
           "The training steps to profile, counted from 1. Write one range, "
           "such as 10-20, or several, such as [10-20, 500-520]. With `none`, "
           "the job waits for `tfprof capture`.")
TFPROF_KEY(std::vector<StepRange>, time_windows, "windows", "", kJob, Windows(),
           "Use this in place of `steps` to profile by time as well as by "
           "steps. For example, [{steps: 10-20}, {after: 5m, for: 10s}] "
           "profiles steps 10 to 20, and then 10 seconds that start 5 minutes "
           "into the job.")
TFPROF_KEY(std::vector<StepRange>, ranks, "ranks", "all", kJob,
           OrWord("all", RankList()),
           "The ranks to profile. Write `all`, or a list such as [0-3, 8].")
TFPROF_KEY(std::string, step_function, "step_function", "", kJob, FunctionName(),
           "Set this if tfprof does not find your script's steps by itself. "
           "Each call of this function then counts as one step. For example, "
           "train:Trainer.step is the method `step` of the class `Trainer` in "
           "train.py.",
           "TFPROF_STEP_FUNCTION")
TFPROF_KEY(std::string, step_nvtx_range, "step_nvtx_range", "", kJob, AnyText(),
           "The name of an NVTX range that your program opens once for each "
           "step. Use it to mark the steps of a program without Python.",
           collector_protocol::kStepRangeVariable)
TFPROF_KEY(bool, keep_script_profiler, "script_profiler", "adopt", kJob,
           Choice<bool>({{"adopt", false}, {"keep", true}}),
           "What happens when the script starts TensorFlow's or JAX's "
           "profiler itself, as with Keras's `profile_batch`. With `adopt`, "
           "tfprof records those steps too. With `keep`, the script's "
           "profiler runs as it would without tfprof, and tfprof records no "
           "events meanwhile.",
           "TFPROF_KEEP_SCRIPT_PROFILER")
TFPROF_KEY(int, host_tracer_level, "host_tracer_level", "2", kJob,
           Choice<int>({{"1", 1}, {"2", 2}, {"3", 3}}),
           "How much detail is recorded on the CPU. Level 1 costs least, and "
           "leaves out PyTorch's individual ops. Level 2 records PyTorch's "
           "ops, TensorFlow's costly ops and tf.data. Level 3 records every "
           "op.")
TFPROF_KEY(std::uint64_t, sample_rate, "sample_rate", "100", kJob,
           OrOff(CountOf("Hz", 1000)),
           "How many times a second tfprof looks at which Python line is "
           "running, while it profiles. With `off`, it takes no such samples.")
TFPROF_KEY(bool, public_capture_only, "capture", "auto", kJob,
           Choice<bool>({{"auto", false}, {"public", true}}),
           "How tfprof gets events from the framework. With `auto`, it reads "
           "them directly from the releases that it knows, which costs less. "
           "With `public`, it always uses the framework's own profiler.")
TFPROF_KEY(GpuMode, gpu, "gpu", "auto", kJob,
           Choice<GpuMode>({{"auto", GpuMode::kAuto}, {"on", GpuMode::kOn},
                            {"off", GpuMode::kOff}}),
           "Whether GPU work is recorded. With `auto`, it is recorded in each "
           "process that uses CUDA. `on` does the same, and also warns if "
           "there is no GPU driver. `off` records none.")
TFPROF_KEY(GpuDetach, gpu_detach, "gpu_detach", "auto", kJob,
           Choice<GpuDetach>({{"auto", GpuDetach::kAuto},
                              {"always", GpuDetach::kAlways},
                              {"never", GpuDetach::kNever}}),
           "Whether NVIDIA's tracing library, CUPTI, is detached from the "
           "process after the profiled steps. With `auto` or `never`, it is "
           "only switched off. `always` detaches it, which can make later "
           "steps faster, but can crash a job that uses CUDA graphs.")
TFPROF_KEY(std::uint32_t, gpu_records, "gpu_records", "auto", kJob,
           OrWord("auto", SomeOf(gpu_records::kWords)),
           "The kinds of GPU events to record, as a list out of kernels, "
           "copies, calls, labels, synchronisation and allocations. `auto` "
           "means [kernels, copies, calls], and adds labels under TensorFlow "
           "or XLA.",
           gpu_records::kVariable)
TFPROF_KEY(bool, gpu_counters, "gpu_counters", "on", kJob, OnOrOff(),
           "Whether each GPU's clock speed, power, temperature and other "
           "counters are recorded.")
TFPROF_KEY(std::string, cupti, "cupti", "", kNode, LibraryName(),
           "The path of NVIDIA's tracing library, libcupti. Without this key, "
           "tfprof searches for it.")
TFPROF_KEY(bool, nvtx, "nvtx", "on", kJob, OnOrOff(),
           "Whether to record the ranges that your program and its libraries "
           "mark with NVTX.")
TFPROF_KEY(std::uint64_t, every_steps, "every", "off", kJob,
           OrOff(CountOf("steps", 1'000'000'000)),
           "Profile the job again and again, this many steps apart. For "
           "example, `every: 1000` with `every_length: 10` profiles steps "
           "1000-1009, 2000-2009 and so on.")
TFPROF_KEY(std::uint64_t, every_length, "every_length", "10", kTask,
           CountOf("steps", 1'000'000),
           "How many steps are profiled each time that `every` comes round.")
TFPROF_KEY(std::uint64_t, kept_runs, "keep", "5", kTask,
           OrWord("all", CountOf("runs", 1'000'000)),
           "How many of the profiles that `every` makes are kept. Older ones "
           "are deleted. Write `all` to keep them all.")
TFPROF_KEY(std::uint64_t, look_back_steps, "look_back", "off", kJob,
           OrOff(CountOf("steps", 100'000)),
           "Record all the time, and keep this many of the latest steps in "
           "memory. For example, with `look_back: 20`, a slow step, a crash "
           "or a hang gives a profile of the 20 steps that led up to it. "
           "`tfprof capture --last` also needs this key.")
TFPROF_KEY(std::uint64_t, look_back_bytes, "look_back_memory", "64MiB", kTask,
           SizeUpTo("4GiB"),
           "The most memory that each rank may use for the steps that "
           "`look_back` keeps.")
TFPROF_KEY(double, slow_step_factor, "slow_step", "3", kTask, OrOff(StepFactor()),
           "With `look_back`, a step counts as slow if it takes more than "
           "this many times the median step. For example, with 3 and a median "
           "of 100 ms, a step of over 300 ms gives a profile.")
TFPROF_KEY(Millis, trigger_pause, "trigger_pause", "5m", kTask,
           DurationIn("1s", "168h"),
           "After `look_back` has given a profile, the same kind of trouble "
           "gives no other for this long. For example, with 5m, slow steps "
           "give at most one profile in 5 minutes, but a crash in that time "
           "still gives one.")
// The default is ahead of NCCL's watchdog, which ends a job after 10 minutes.
TFPROF_KEY(Millis, hang_timeout, "hang_timeout", "5m", kTask,
           OrOff(DurationIn("3s", "168h")),
           "If no step ends for this long, tfprof writes the Python stack of "
           "each rank to the job's log, to show where the job hangs. It never "
           "ends the job.")
TFPROF_KEY(bool, align_over_mpi, "clock", "auto", kJob,
           Choice<bool>({{"auto", true}, {"mpi", true}, {"zmq", false}}),
           "How the clocks of the nodes are aligned. `auto` and `mpi` use "
           "MPI, and fall back on ZeroMQ, which is less exact. `zmq` uses "
           "ZeroMQ without trying MPI.")
TFPROF_KEY(std::string, mpirun, "mpirun", "mpirun", kNode, PathName(),
           "The name or path of the mpirun that tfprof starts to align the "
           "clocks. It need not be the launcher of your job.")
TFPROF_KEY(std::string, interface, "interface", "auto", kNode,
           OrWord("auto", Interfaces()),
           "The network that tfprof uses between nodes, as an interface or a "
           "subnet, such as ib0, ib* or 10.1.0.0/16. With `auto`, it listens "
           "on all of them.")
TFPROF_KEY(PortRange, ports, "ports", "auto", kJob, OrWord("auto", Ports()),
           "The range of TCP ports that tfprof may listen on, such as "
           "20000-20019. Set it if a firewall admits only some ports. With "
           "`auto`, it takes any free port.")
TFPROF_KEY(bool, helpers_leave_cores, "helper_cores", "auto", kJob,
           Choice<bool>({{"auto", true}, {"task", false}}),
           "Where tfprof's own processes run when the job's tasks are bound "
           "to cores. With `auto`, they may also use cores that no task is "
           "bound to. With `task`, they stay on the cores of their task.")
TFPROF_KEY(bool, publishing_yields, "publish_priority", "auto", kJob,
           Choice<bool>({{"auto", true}, {"normal", false}}),
           "The CPU priority at which profiles are written when the job's "
           "tasks are bound to cores. With `auto`, training comes first, so a "
           "profile can appear late. With `normal`, it appears sooner, but "
           "training slows down meanwhile.")
TFPROF_KEY(std::uint64_t, buffer_bytes, "buffer", "32MiB", kJob, SizeUpTo("4GiB"),
           "The size of the shared memory through which each rank hands its "
           "events to tfprof. Raise it if the log says that events were lost "
           "because the buffer was full.")
TFPROF_KEY(std::uint64_t, max_file_bytes, "max_file_size", "256MiB", kJob,
           SizeUpTo("1GiB"),
           "The size limit for one node's profile file. If a range of steps "
           "would give a larger file, it is split between steps into several "
           "profiles.")
TFPROF_KEY(std::uint64_t, max_output_bytes, "max_output", "none", kJob,
           OrOff(SizeUpTo("1000TB")),
           "The size limit for all the job's profiles together, such as 10GB. "
           "At this size, profiling stops and training continues.")
TFPROF_KEY(std::uint64_t, leave_free_bytes, "leave_free", "auto", kJob,
           OrWord("auto", SizeUpTo("1000TB")),
           "How much space tfprof leaves free for the job's own files on the "
           "disk of the logs directory, such as 50GB. With `auto`, it takes "
           "at most half of the free space: if 10 GB are free at the start, "
           "it uses up to 5 GB.")
TFPROF_KEY(std::uint32_t, aggregators, "aggregators", "auto", kJob,
           OrWord("auto", NodeCount()),
           "How many nodes run tfprof-aggregator, the process that gathers "
           "the ranks' events and writes the profile. `auto` starts one for "
           "each 1,024 tasks.")
TFPROF_KEY(bool, external_aggregator, "external_aggregator", "off", kTask,
           OnOrOff(),
           "Turn this on if you start tfprof-aggregator yourself, on a node "
           "of its own. Otherwise tfprof starts it on the job's first node.")
TFPROF_KEY(Millis, timeout, "timeout", "60s", kJob, DurationIn("3s", "24h"),
           "How long tfprof waits for a rank, or for one of its own "
           "processes, that has stopped answering. After that, it continues "
           "without it.")
