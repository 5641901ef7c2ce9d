#include "base/python/this_process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstring>
#include <string_view>

namespace tfprof::python {
namespace {

using Status = PythonRuntime::Status;

// These are written once, before `is_surveyed`.
PythonRuntime surveyed{};
void* (*state_of_this_thread)() = nullptr;
int (*is_initialized)() = nullptr;
std::atomic<bool> is_surveyed = false;

Address AddressOf(const void* pointer) {
  return reinterpret_cast<Address>(pointer);
}

template <typename Function>
bool Find(const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

// Returns the offset of the first aligned Value that passes the test.
template <typename Value, typename Test>
std::optional<std::uint32_t> Search(ProcessMemory& memory, Address start,
                                    Test test) {
  constexpr std::uint32_t kFarthest = 32 << 10;
  memory.Forget();
  Value value;
  const std::span bytes(reinterpret_cast<char*>(&value), sizeof value);
  for (std::uint32_t offset = 0;
       offset < kFarthest && memory.ReadNearby(start + offset, bytes);
       offset += 8) {
    if (test(value, offset)) return offset;
  }
  return std::nullopt;
}

// The C library counts a condition's waiters in the word that also says whether
// it is shared. Where that is differs between its releases.
std::uint32_t OffsetOfGilWaiters() {
  pthread_condattr_t attributes;
  pthread_cond_t condition;
  pthread_condattr_init(&attributes);
  pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_cond_init(&condition, &attributes);
  std::array<std::uint32_t, sizeof condition / 4> words{};
  std::memcpy(words.data(), &condition, sizeof condition);
  pthread_cond_destroy(&condition);
  pthread_condattr_destroy(&attributes);
  const auto index =
      static_cast<std::size_t>(std::ranges::find(words, 1U) - words.begin());
  return index == words.size()
             ? 0
             : static_cast<std::uint32_t>(sizeof(GilState) + 4 * index);
}

bool Locate(ProcessMemory& memory, PythonRuntime& runtime) {
  void* (*main_interpreter)() = nullptr;
  void* (*first_thread)(void*) = nullptr;
  const void* globals = dlsym(RTLD_DEFAULT, "_PyRuntime");
  Dl_info module{};
  if (!Find("PyInterpreterState_Main", main_interpreter) ||
      !Find("PyInterpreterState_ThreadHead", first_thread) ||
      globals == nullptr || dladdr(globals, &module) == 0)
    return false;
  const Address interpreter = AddressOf(main_interpreter());
  const Address newest = AddressOf(first_thread(main_interpreter()));
  const Address thread = AddressOf(state_of_this_thread());
  const auto pthread = static_cast<Address>(pthread_self());

  // Since 3.12, each interpreter has a GIL, and the main one is a global.
  const Address gil_owner =
      runtime.minor_version >= 12 ? interpreter : AddressOf(globals);
  const auto gil =
      Search<GilState>(memory, gil_owner, [&](const GilState& state, auto) {
        return state.last_holder == thread && state.locked == 1 &&
               state.switch_interval_us < (std::uint64_t{1} << 40);
      });
  if (!gil) return false;
  // The pointer to the newest interpreter comes just before that to the main.
  const auto main = Search<std::array<Address, 2>>(
      memory, AddressOf(globals), [&](const auto& pair, auto) {
        return pair[0] == interpreter && pair[1] != interpreter;
      });
  const Address holder = gil_owner + *gil + offsetof(GilState, last_holder);
  const auto first =
      Search<Address>(memory, interpreter, [&](Address value, auto offset) {
        return value == newest && interpreter + offset != holder;
      });
  const auto handle = Search<Address>(
      memory, thread, [&](Address value, auto) { return value == pthread; });
  // The record starts with flags, which could equal a small id.
  const auto id = Search<pid_t>(
      memory, pthread, [own = syscall(SYS_gettid)](pid_t value, auto offset) {
        return offset >= 128 && value == own;
      });
  if (!main || !first || !handle || !id) return false;
  runtime.base = AddressOf(module.dli_fbase);
  runtime.main_interpreter = AddressOf(globals) + *main - runtime.base;
  runtime.code_type =
      AddressOf(dlsym(RTLD_DEFAULT, "PyCode_Type")) - runtime.base;
  runtime.gil = gil_owner + *gil - runtime.base;
  runtime.first_thread = *first;
  runtime.pthread = *handle;
  runtime.thread_id = *id;
  runtime.gil_waiters = OffsetOfGilWaiters();
  return true;
}

bool AgreesWithInterpreter(Memory& memory, const PythonRuntime& runtime) {
  void* (*innermost_frame)() = nullptr;
  int (*line_of)(void*) = nullptr;
  if (!Find("PyEval_GetFrame", innermost_frame) ||
      !Find("PyFrame_GetLineNumber", line_of) || innermost_frame() == nullptr)
    return false;
  FrameReader reader(runtime, memory, false);
  const Address thread = AddressOf(state_of_this_thread());
  std::vector<Address> threads;
  std::optional<std::int64_t> line;
  return reader.ReadThreads(threads) &&
         std::ranges::count(threads, thread) == 1 &&
         reader.Walk(thread,
                     [&](const Line& each) {
                       if (!line) line = each.number;
                       return true;
                     }) &&
         line == line_of(innermost_frame());
}

PythonRuntime Survey() {
  PythonRuntime runtime{.status = Status::kUnknown};
  const char* (*version)() = nullptr;
  if (!Find("Py_GetVersion", version) ||
      !Find("PyGILState_GetThisThreadState", state_of_this_thread) ||
      !Find("Py_IsInitialized", is_initialized))
    return runtime;
  if (const std::string_view text = version(); text.starts_with("3."))
    std::from_chars(&text[2], text.data() + text.size(), runtime.minor_version);
  if (LayoutOf(runtime.minor_version) == nullptr) return runtime;
  UniqueFd file = OpenOwnMemory();
  if (!file) runtime.status = Status::kUnreadable;
  ProcessMemory memory(std::move(file));
  if (Locate(memory, runtime) && AgreesWithInterpreter(memory, runtime))
    runtime.status = Status::kKnown;
  return runtime;
}

}  // namespace

void SurveyThisProcess() {
  if (is_surveyed) return;
  surveyed = Survey();
  is_surveyed = true;
}

PythonRuntime RuntimeOfThisProcess() {
  return is_surveyed ? surveyed : PythonRuntime{};
}

OwnLineFinder::OwnLineFinder()
    : reader_(RuntimeOfThisProcess(), *this, false) {}

const Line* OwnLineFinder::Find() {
  // An interpreter that is shutting down frees the states of other threads.
  if (!is_surveyed || surveyed.status != Status::kKnown ||
      is_initialized() == 0)
    return nullptr;
  const Address thread = AddressOf(state_of_this_thread());
  return thread != 0 ? reader_.FindOwnLine(thread) : nullptr;
}

bool OwnLineFinder::Read(Address address, std::span<char> bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::copy_n(reinterpret_cast<const char*>(address), bytes.size(),
              bytes.begin());
  return true;
}

}  // namespace tfprof::python
