// The injected library's interface, by the folder that defines each function. A
// GPU vendor's folder also exports the entry points that its driver looks for.
//
// Any thread may call. No call throws, and all do nothing unless this very
// process has attached: a forked child is detached. Truth values are 0 and 1,
// and a returned PythonObject is a new reference.

#ifndef TFPROF_COLLECTOR_C_API_H_
#define TFPROF_COLLECTOR_C_API_H_

#include <cstdint>

namespace tfprof::collector {
namespace cpython {
struct Object;
}  // namespace cpython
using PythonObject = cpython::Object;

#pragma GCC visibility push(default)
extern "C" {

// ---- core/session ----

// Makes this process its agent's rank. Returns whether the agent agrees.
int tfprof_attach() noexcept;
// As tfprof_attach, with an AttachLevel of collector_protocol.h, and with the
// framework's own rank unless `world_size` is 0. Returns 0 if the process is
// refused, 1 if it stays attached, and 2 if it is attached afresh.
int tfprof_claim(int level, std::uint32_t rank,
                 std::uint32_t world_size) noexcept;
// Closes an open window, and waits until its events are in the ring.
void tfprof_detach() noexcept;

// The job's settings. The level is that of the window that is open.
int tfprof_host_tracer_level() noexcept;
int tfprof_public_capture_only() noexcept;

// For the summary: the framework, how its events are captured, and how steps
// are found.
void tfprof_describe(const char* framework, const char* capture_path) noexcept;
void tfprof_describe_steps(const char* source) noexcept;

// An execution of `count` steps starts now. Opens and closes the windows that
// are due, and returns whether one is open. A repeated call leaves the time
// since the previous call out of the step.
int tfprof_step_start(std::uint64_t count) noexcept;
// Whether the process has loaded no GPU's driver, so that tfprof_step_start
// waits for nothing that could need the GIL.
int tfprof_lacks_gpu_driver() noexcept;
// An execution of `count` steps has ended, and one of `next_count` starts.
// Returns whether tfprof_step_start must follow.
int tfprof_step_end(std::uint64_t count, std::uint64_t next_count) noexcept;
// Has the calls in `plan` end steps without their hooks, as
// core/cpython/routine.h describes. Needs the GIL.
void tfprof_begin_routine(PythonObject* plan) noexcept;
// As tfprof_step_end, for one step that ended earlier.
int tfprof_step_ended_at(std::int64_t wall_ns) noexcept;
// Forgets this process's steps and returns 1, unless a window has used them.
int tfprof_restart_count() noexcept;
// The step that is under way starts an epoch, so it is no slow step.
void tfprof_excuse_step() noexcept;
// Gives the trainer's own number for the step that is under way. Later steps
// count on from there.
void tfprof_number_step(std::uint64_t trainer_step) noexcept;
// The training thread is now at an AsideKind, or has made progress in it.
void tfprof_show_aside(std::uint32_t kind) noexcept;
// That time was no part of a step. The spans of different calls do not overlap.
// `is_always_seen` says that the like of it is also recognised outside windows.
void tfprof_add_aside(std::uint32_t kind, std::int64_t start_wall_ns,
                      std::int64_t end_wall_ns, bool is_always_seen) noexcept;
// The hooks have just waited for the work that the steps so far had queued.
void tfprof_note_awaited_work() noexcept;
// For programs without Python. The first call makes this process the rank.
// Later begins do nothing, as a step starts where the previous one ended.
void tfprof_native_step_begin() noexcept;
void tfprof_native_step_end() noexcept;

// Begins or ends the window that the script asks for.
void tfprof_set_script_request(int wanted) noexcept;
// Precedes the end of the script's request. Has the agent write this rank's
// share of the request into `folder`, and waits for the files. With
// `ends_step`, the step that is under way is about to end, and is included.
void tfprof_write_script_run(const char* folder, int ends_step) noexcept;

// Takes the handler that Python's faulthandler has for `signal`, which writes
// to standard error, so the caller can restore the signal. Needs no attachment.
void tfprof_use_stack_handler(int signal) noexcept;

// What the timer's callback is told. The Python hooks have the same numbers.
enum class TimerEvent {
  kTick = 1,  // Four times a second, while a window by time is open or near.
  kEdge,      // Recording has begun or ended. tfprof_finish_time_edge follows.
  kExit,      // The interpreter is about to end.
};
// Starts the timer's thread, unless this process has one. `callback` is null in
// a program without Python. Needs no attachment.
void tfprof_start_timer(PythonObject* callback) noexcept;
// Has the timer send kExit, and waits for a bounded time. Call without the GIL.
void tfprof_finish_timer() noexcept;
void tfprof_finish_time_edge() noexcept;

// One more than the id of the window that is recording, or 0.
int tfprof_recording_window() noexcept;
// While paused, steps are marked, but only windows by time or of the script
// record events. Other windows resume with the next tfprof_step_start.
void tfprof_set_paused(int paused) noexcept;
// Stops all recording until the next tfprof_set_paused, and waits until another
// profiler can use the frameworks' recorders and trace the GPU.
void tfprof_release_recorders() noexcept;

// Adds the XSpace file of a framework's own profiler to the open window. The
// caller keeps `fd`, and may delete the file. With a time of 0, the file is a
// trace of PyTorch's, as trace/read/torch_json/window_traces.h describes it.
void tfprof_submit_capture_file(int fd, std::int64_t start_wall_ns) noexcept;
// Takes the GraphDef of a TensorFlow step, of up to 32 MiB, in the same way. It
// is for the open window, unless that has one, and for the later ones.
void tfprof_submit_graph(int fd) noexcept;
// Takes the text of a trace::ScopeTable in the same way, for all windows.
void tfprof_submit_layer_scopes(int fd) noexcept;

// Puts `text` in the job's log, once for all ranks.
void tfprof_notice(const char* text) noexcept;
// Marks the open window as incomplete, for the reason in `text`.
void tfprof_report_gap(const char* text) noexcept;
// Says why this process is about to detach although training goes on.
void tfprof_report_stop(const char* text) noexcept;

// ---- core/cpython, whose functions need the GIL and no attachment ----

// Must succeed before any call that takes or returns a PythonObject. Returns 0
// if the process has no CPython that exports all of cpython::Api.
int tfprof_find_python() noexcept;
// `hooks` is the dict that the Python side of the interception describes.
// `absorbs` is given an exception out of a hook, and returns whether the script
// is to be spared it. Returns the address to put into a hooked function's
// `vectorcall` slot, or with `for_type` into its type's `tp_call`.
void* tfprof_use_hooks(PythonObject* hooks, PythonObject* absorbs,
                       int for_type) noexcept;
// Says what the function's slot held before it was hooked.
int tfprof_keep_original(const PythonObject* function, void* call) noexcept;
// A function that ends the routine, takes any arguments, and has no Python
// code.
PythonObject* tfprof_new_routine_interrupter() noexcept;
// `set_frame_callback` is torch.compile's switch for the frames of a thread.
// The switch is turned off while a hook runs, so that no hook is ever compiled.
void tfprof_hide_hooks_from_compiler(PythonObject* set_frame_callback) noexcept;
// `slot` is the address of the generators' `tp_iternext`. Until the next call,
// `on_slow` gets each generator that has taken long to yield, with its item and
// the wall times of that wait's start and end, and with UntoldStepEndNs of
// routine.h. With None, the slot is as it was.
void tfprof_watch_generators(void* slot, PythonObject* on_slow) noexcept;
// A callback for the branches of `sys.monitoring`. It returns `disable` for all
// but those of the `for` statements that go over a watched generator.
PythonObject* tfprof_new_branch_filter(PythonObject* disable) noexcept;

// ---- sources/exchanges, whose functions need no attachment ----

// Counts and records the exchanges of one backend of a PyTorch process group,
// until it is forgotten. `members` has the rank at each place of the group, and
// `self` is this rank's place. Returns 0 if the backend cannot be followed.
int tfprof_follow_torch_group(const void* backend, const char* name,
                              const int* members, int size, int self,
                              int runs_on_gpu) noexcept;
void tfprof_forget_torch_group(const void* backend) noexcept;
// Says at which byte a TensorImpl has its number of elements, and how many
// bytes an element has if the type's index, which follows that, is `index`.
void tfprof_describe_torch_type(std::uint32_t count_offset, std::uint8_t index,
                                std::uint8_t bytes) noexcept;
// Does the same for the calls to MPI of the library that is loaded from `path`.
int tfprof_follow_mpi(const char* path, int is_horovod) noexcept;
// Records that this thread has waited until now for some exchange.
void tfprof_add_exchange_wait(const char* name,
                              std::int64_t start_wall_ns) noexcept;

// ---- sources/gpu, and the vendor's folder ----

// Whether the GPU has ever been traced for this process's windows.
int tfprof_has_traced_gpu() noexcept;
// Whether the job has a GPU that tfprof cannot trace, so that the framework's
// own profiler is to. Once true, it stays so, and the job's log has the reason.
// It starts no GPU, but may wait for a trial of libcupti: call without the GIL.
int tfprof_leaves_gpu_to_framework() noexcept;
// Whether a graph of kernels has been traced. If so, a profiler that detaches
// the vendor's tracing library can end the job at its next graph launch.
int tfprof_has_traced_graphs() noexcept;
// Leaves GPU tracing to another profiler, for as long as `is_lent` is set.
void tfprof_lend_cupti(int is_lent) noexcept;

// ---- sources/memory ----

// Follows the CPU's allocator of the TensorFlow that is loaded from `path`.
void tfprof_follow_tensorflow_memory(const char* path) noexcept;
// A function for TensorFlow to call with each new tensor. `tools` is a tuple of
// two functions: the second gets what the first makes of the tensor, and then
// the handle of its line.
PythonObject* tfprof_new_tensor_callback(PythonObject* tools) noexcept;
// Says what `count` lines now hold of an allocator's memory. A handle is 0, or
// tfprof_keep_name's for a place as in notes.h. With `is_all`, their sum
// counts as the allocator's total, in which growth is looked for.
void tfprof_count_memory(const char* allocator, const void* const* lines,
                         const std::int64_t* bytes, int count,
                         int is_all) noexcept;
// Records what holds the memory of each allocator, after memory has run out.
void tfprof_report_memory() noexcept;
// True once after recording has started, for tfprof_adopt_torch_block.
int tfprof_lacks_older_blocks() noexcept;

// ---- sources/python_events and sources/ranges ----
// These take no lock of the session's, and cost next to nothing outside
// windows.

// Records a compilation on this thread that ends now, if a window is recording.
void tfprof_add_compilation(const char* name,
                            std::int64_t start_wall_ns) noexcept;
// Records that this thread has waited for input, if a window is recording.
void tfprof_add_input_wait(const char* name, std::int64_t start_wall_ns,
                           std::int64_t end_wall_ns) noexcept;
// Records a note of proto/layouts/notes.h, if a window is recording.
void tfprof_add_note(const char* text) noexcept;
// As IsOwnCode in base/python/own_code.h. Needs no attachment.
int tfprof_is_own_code(const char* file) noexcept;
// A function for `gc.callbacks` that records each collection as an event.
PythonObject* tfprof_new_gc_callback() noexcept;
// A named range on this thread.
void tfprof_push_range(const char* name) noexcept;
void tfprof_pop_range() noexcept;
// From now on, XLA's op names are left to its own profiler. Needs no
// attachment. Returns 0 if the call comes too late, after XLA's first op.
int tfprof_leave_xla_its_annotations() noexcept;

// ---- sources/products ----

// These two follow tfprof_use_torch_observer, with the op between them that
// FindTorchLayout expects. If that test passes, the second has PyTorch's
// products noted in all windows, and returns 1.
void tfprof_begin_torch_shapes_test(const void* tensor,
                                    const void* data) noexcept;
int tfprof_follow_torch_products() noexcept;
// The same, for the TensorFlow that is loaded from `path`.
int tfprof_follow_tensorflow_products(const char* path) noexcept;

// ---- sources/torch ----

// As BeginSelfTest in observer.h.
int tfprof_begin_torch_self_test() noexcept;
// Ends the self-test, and then records PyTorch in all windows. Returns 0 if the
// test failed, 1 for ops alone, and 2 for ops and memory.
int tfprof_use_torch_observer() noexcept;
// Records only PyTorch's memory in all windows, for the public path. Returns
// whether the CPU's can be followed.
int tfprof_follow_torch_memory() noexcept;
// Counts a block from before the window, on that GPU or with -1 on the CPU. The
// handles are for its holder, as in notes.h, and its layer's path or 0.
void tfprof_adopt_torch_block(int gpu, const void* block, std::int64_t bytes,
                              const void* holder, const void* layer) noexcept;
// How many calls of a module, within no other, this thread has had recorded.
std::uint32_t tfprof_count_forward_passes() noexcept;
// A handle for the label or the path of a layer.
const void* tfprof_keep_name(const char* name) noexcept;
// The hooks around a call of an nn.Module. `names` is a tuple of two: a dict
// that has a tuple under each module's id, and a function that adds a module to
// that dict. The tuple starts with the handles of the label and the path, and
// whether the module is a wrapper. A module whose path is 0 is not recorded.
PythonObject* tfprof_new_module_enter(PythonObject* names) noexcept;
PythonObject* tfprof_new_module_leave() noexcept;
// Has C++ do the work of those two hooks for the intercepted `function`.
void tfprof_follow_modules(const PythonObject* function,
                           PythonObject* names) noexcept;
// In place of its hooks, has the calls of the intercepted `function` count as
// time in ops at the light level.
void tfprof_follow_as_ops(const PythonObject* function) noexcept;
// The same, to have the ops within its calls count as the backward pass.
void tfprof_follow_as_backward(const PythonObject* function) noexcept;
// These record the layers of eager TensorFlow in the same way, as EnterModule,
// EnterBackward, LeaveModule and CurrentPlace in torch_source.h.
void* tfprof_enter_layer(const void* label, const void* path) noexcept;
void* tfprof_enter_layer_backward(const void* place) noexcept;
void tfprof_leave_layer(void* call) noexcept;
const void* tfprof_current_layer() noexcept;

// ---- sources/traceme ----

// As RepairRecorder in recorder.h.
int tfprof_repair_tensorflow_recorder(const char* path) noexcept;
// Each drains a recorder in all windows: that of the TensorFlow library which
// is loaded from `path`, or jaxlib's. Each returns whether its self-test
// passed.
int tfprof_use_tensorflow_recorder(const char* path) noexcept;
int tfprof_use_jax_recorder() noexcept;
// Leaves jaxlib's recorder to another profiler, for as long as `is_lent` is
// set.
void tfprof_lend_jax_recorder(int is_lent) noexcept;

}  // extern "C"
#pragma GCC visibility pop

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_C_API_H_
