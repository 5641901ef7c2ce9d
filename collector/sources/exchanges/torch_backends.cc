// Follows the process groups of torch.distributed. Whoever starts an exchange,
// be it Python, DDP's reducer or compiled code, calls a virtual method of the
// group's backend, and waits through one of the Work that it returns. Those
// slots of the virtual tables are pointed here.
//
// PyTorch's exceptions pass through the two Intercept functions, so those must
// hold nothing that has a destructor.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "base/os/clocks.h"
#include "collector/c_api.h"
#include "collector/core/process/import_table.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/core/process/no_throw.h"
#include "collector/sources/exchanges/exchange_events.h"
#include "collector/sources/exchanges/torch_methods.h"
#include "proto/layouts/exchange_stats.h"

namespace tfprof::collector {
namespace exchanges {
namespace {

using Word = std::uintptr_t;
using VirtualTable = void**;

// As PyTorch's intrusive_ptr, it is returned through a hidden argument, which
// its own copy constructor brings about.
struct WorkPointer {
  // NOLINTNEXTLINE(modernize-use-equals-default)
  WorkPointer(const WorkPointer& other) : work(other.work) {}
  void* work;
};

// What the slots of one class held before. Entries are only ever added.
template <std::size_t kSlots>
class Originals {
 public:
  struct Class {
    std::atomic<VirtualTable> table;
    std::array<void*, kSlots> functions;
  };

  const Class* Find(const void* object) const noexcept {
    const VirtualTable table = *static_cast<const VirtualTable*>(object);
    const auto found =
        std::ranges::find(classes_, table, [](const Class& each) {
          return each.table.load(std::memory_order_acquire);
        });
    return found != classes_.end() ? &*found : nullptr;
  }

  // Returns false if there is no room. Needs GroupsMutex.
  bool Add(VirtualTable table, const std::array<void*, kSlots>& functions) {
    if (count_ == classes_.size()) return false;
    classes_[count_].functions = functions;
    classes_[count_++].table.store(table, std::memory_order_release);
    return true;
  }

 private:
  std::array<Class, 64> classes_{};
  std::size_t count_ = 0;
};

Originals<kTorchMethods.size()> backend_classes;
Originals<1> work_classes;
std::optional<std::size_t> wait_slot;

// Where a TensorImpl has its number of elements. The type's index follows it.
std::size_t count_offset = 0;
std::array<std::uint8_t, 256> element_bytes{};

struct Backend {
  Group group;
  bool runs_on_gpu;
};

std::map<const void*, Backend>& Backends() {
  static auto& backends = *new std::map<const void*, Backend>;
  return backends;
}

// `depth` is 0 for a Tensor, 1 for a vector of them, and 2 for one of those.
std::uint64_t BytesIn(const void* argument, int depth) noexcept {
  const auto* const words = static_cast<const char* const*>(argument);
  std::uint64_t bytes = 0;
  if (depth == 0) {
    if (count_offset == 0) return 0;
    std::memcpy(&bytes, words[0] + count_offset, sizeof bytes);
    const auto type = static_cast<std::uint8_t>(words[0][count_offset + 8]);
    return bytes * std::max<std::uint8_t>(element_bytes[type], 1);
  }
  const std::size_t stride = (depth == 1 ? 1 : 3) * sizeof(void*);
  for (const char* item = words[0]; item != words[1]; item += stride)
    bytes += BytesIn(item, depth - 1);
  return bytes;
}

// The result has no name if the call is not to be recorded.
Call Begin(const TorchMethod& method, const void* backend,
           std::span<const Word> arguments) noexcept {
  return NoThrow([&] {
    const std::lock_guard lock(GroupsMutex());
    const auto known = Backends().find(backend);
    if (known == Backends().end()) return Call{};
    auto& [group, runs_on_gpu] = known->second;
    Call call{.name = method.op,
              .group_stats = &group.stats(),
              .bytes_are_share = method.is_share,
              .flags = runs_on_gpu ? exchange_stats::kRunsOnGpu : 0};
    if (method.parameters == "Lii") {
      const auto place = static_cast<int>(arguments[1]);
      call.peer = group.RankAt(place);
      call.tag = static_cast<int>(arguments[2]);
      call.number = group.NextMessage(method.name == "send", place, call.tag);
    } else if (method.name != "recvAnysource") {
      call.number = group.NextCollective();
    }
    if (!IsRecording()) return call;
    if (const std::size_t depth =
            std::string_view("TLM").find(method.parameters[method.sized]);
        depth != std::string_view::npos) {
      call.bytes = BytesIn(std::bit_cast<const void*>(arguments[method.sized]),
                           static_cast<int>(depth));
    }
    call.start_ns = WallNs();
    return call;
  });
}

bool InterceptWait(void* work, std::int64_t timeout_ms) {
  auto* const original = reinterpret_cast<bool (*)(void*, std::int64_t)>(
      work_classes.Find(work)->functions[0]);
  if (!IsRecording()) return original(work, timeout_ms);
  const std::int64_t start_ns = WallNs();
  const bool is_done = original(work, timeout_ms);
  WriteWait("wait", reinterpret_cast<Word>(work), start_ns, WallNs());
  return is_done;
}

void Finish(Call& call, void* work) noexcept {
  if (call.start_ns == 0) return;
  call.end_ns = WallNs();
  call.handle = reinterpret_cast<Word>(work);
  WriteCall(call);
  if (work == nullptr || !wait_slot || work_classes.Find(work) != nullptr)
    return;
  const std::lock_guard lock(GroupsMutex());
  const VirtualTable table = *static_cast<VirtualTable*>(work);
  if (work_classes.Find(work) == nullptr &&
      work_classes.Add(table, {table[*wait_slot]}))
    OverwriteSlot(table + *wait_slot, reinterpret_cast<void*>(&InterceptWait));
}

// Each parameter is a reference or an int, and so travels as one word.
template <std::size_t Index, typename... Words>
WorkPointer Intercept(void* backend, Words... arguments) {
  auto* const original = reinterpret_cast<WorkPointer (*)(void*, Words...)>(
      backend_classes.Find(backend)->functions[Index]);
  const bool is_inner = OuterCall::IsUnderWay();
  Call call =
      is_inner ? Call{}
               : Begin(kTorchMethods[Index], backend, std::array{arguments...});
  OuterCall outer;
  if (call.name != nullptr) outer.Enter();
  WorkPointer result = original(backend, arguments...);
  if (call.name != nullptr) outer.Leave();
  Finish(call, result.work);
  return result;
}

template <std::size_t Index, std::size_t... Parameter>
void* InterceptorOf(std::index_sequence<Parameter...> /*parameters*/) {
  return reinterpret_cast<void*>(
      &Intercept<Index, decltype(Word{Parameter})...>);
}

template <std::size_t... Index>
std::array<void*, sizeof...(Index)> MethodInterceptors(
    std::index_sequence<Index...> /*methods*/) {
  return {InterceptorOf<Index>(
      std::make_index_sequence<kTorchMethods[Index].parameters.size()>())...};
}

// The slots are the same in all backends, so Gloo's names serve for the others.
void FollowClassOf(const void* backend, void* torch_library) {
  static const TorchSlots kGlooSlots =
      FindTorchSlots(dlsym(torch_library, "_ZTVN4c10d16ProcessGroupGlooE"));
  if (backend_classes.Find(backend) != nullptr) return;
  const VirtualTable table = *static_cast<const VirtualTable*>(backend);
  TorchSlots slots = FindTorchSlots(static_cast<const void*>(table));
  std::array<void*, kTorchMethods.size()> functions{};
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (kGlooSlots[i]) slots[i] = kGlooSlots[i];
    if (slots[i]) functions[i] = table[*slots[i]];
  }
  if (!backend_classes.Add(table, functions)) return;
  const auto interceptors =
      MethodInterceptors(std::make_index_sequence<kTorchMethods.size()>());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) OverwriteSlot(table + *slots[i], interceptors[i]);
  }
}

int FollowBackend(const void* backend, const char* name,
                  std::span<const int> members, int self, bool runs_on_gpu) {
  static void* const kLibrary = OpenLoadedLibrary("libtorch_cpu.so");
  if (kLibrary == nullptr || !IsTorchBackend(backend)) return 0;
  const std::lock_guard lock(GroupsMutex());
  if (!wait_slot) wait_slot = FindWaitSlot(kLibrary);
  Backends().insert_or_assign(
      backend,
      Backend{Group(name, members, static_cast<int>(members.size()), self),
              runs_on_gpu});
  FollowClassOf(backend, kLibrary);
  return 1;
}

}  // namespace
}  // namespace exchanges

extern "C" {

void tfprof_describe_torch_type(std::uint32_t count_offset, std::uint8_t index,
                                std::uint8_t bytes) noexcept {
  exchanges::count_offset = count_offset;
  exchanges::element_bytes[index] = bytes;
}

int tfprof_follow_torch_group(const void* backend, const char* name,
                              const int* members, int size, int self,
                              int runs_on_gpu) noexcept {
  return NoThrow(exchanges::FollowBackend, backend, name,
                 std::span(members, static_cast<std::size_t>(size)), self,
                 runs_on_gpu != 0);
}

void tfprof_forget_torch_group(const void* backend) noexcept {
  const std::lock_guard lock(exchanges::GroupsMutex());
  exchanges::Backends().erase(backend);
}

}  // extern "C"
}  // namespace tfprof::collector
