// Follows the calls that mpi4py or Horovod makes to MPI. Nothing is preloaded:
// only that library's own table of imports is pointed here, and each call goes
// on with its arguments to where it would have gone.

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/clocks.h"
#include "collector/c_api.h"
#include "collector/core/process/import_table.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/core/process/no_throw.h"
#include "collector/sources/exchanges/exchange_events.h"
#include "collector/sources/exchanges/mpi_functions.h"
#include "collector/sources/exchanges/mpi_library.h"
#include "collector/sources/exchanges/polling.h"
#include "proto/layouts/exchange_stats.h"

namespace tfprof::collector {
namespace exchanges {
namespace {

// MPI 4 has a second form of most functions, whose counts have 64 bits.
enum Variant : std::uint8_t { kPlain, kLarge, kHorovod, kVariantCount };

// An exchange that a later call completes.
struct Request {
  Call call;
  // Set for a receive whose sender or tag only its status will tell.
  Group* open_group = nullptr;
};

// These are set once, and never destroyed. GroupsMutex guards their tables.
MpiLibrary* mpi = nullptr;
std::map<MpiWord, Request>* requests = nullptr;
std::array<std::array<void*, kVariantCount>, kMpiFunctions.size()> originals{};

void Address(Call& call, Group& group, bool is_send, MpiLibrary::Sender other) {
  call.peer = group.RankAt(other.place);
  call.tag = other.tag;
  call.number = group.NextMessage(is_send, other.place, other.tag);
}

class Invocation {
 public:
  Invocation(const MpiFunction& function, Variant variant,
             std::span<MpiWord> arguments)
      : function_(function), variant_(variant), arguments_(arguments) {}

  // May put room of its own in place of a status that the caller ignores.
  void Prepare() {
    const std::size_t count =
        Find('N') != nullptr ? std::max(IntAt('N'), 0) : 1;
    if (function_.role == MpiFunction::kFree && *Find('c') != 0) {
      const std::lock_guard lock(GroupsMutex());
      mpi->Forget(mpi->HandleAt(*Find('c'), 0));
    }
    if (const MpiWord* handles = Find('R');
        handles != nullptr && *handles != 0) {
      for (std::size_t i = 0; i < count; ++i)
        earlier_requests_.push_back(mpi->HandleAt(*handles, i));
    }
    if (MpiWord* status = Statuses();
        status != nullptr && mpi->IsIgnored(*status)) {
      statuses_.resize(std::max<std::size_t>(count, 1) * mpi->status_ints());
      *status = reinterpret_cast<MpiWord>(statuses_.data());
    }
    if (!IsRecording()) return;
    call_ns_ = WallNs();
    // The wait must come after its call, in a file that is sorted by time.
    wait_ns_ = std::max(WallNs(), call_ns_ + 1);
  }

  // Follows a call that has succeeded, so all its arguments are valid.
  void Conclude() {
    thread_local std::int64_t probe_ns = 0;
    end_ns_ = call_ns_ != 0 ? std::max(WallNs(), wait_ns_) : 0;
    if (IsPollInVain()) return;
    const std::int64_t earlier_ns = std::exchange(
        probe_ns, function_.role == MpiFunction::kProbe ? call_ns_ : 0);
    if (function_.role == MpiFunction::kReceive && earlier_ns != 0 &&
        call_ns_ - probe_end_ns < kRightAfterNs) {
      wait_ns_ += earlier_ns - call_ns_;
      call_ns_ = earlier_ns;
    }
    probe_end_ns = end_ns_;
    this_thread_negotiates |= variant_ == kHorovod && Find('t') != nullptr;
    if (variant_ == kHorovod && Find('o') != nullptr &&
        mpi->IsBitwise(*Find('o')))
      return;
    const std::lock_guard lock(GroupsMutex());
    if (function_.role == MpiFunction::kComplete) CompleteRequests();
    if (function_.role <= MpiFunction::kSendAndReceive) StartExchanges();
  }

 private:
  static constexpr std::int64_t kRightAfterNs = 1'000'000;
  static inline thread_local std::int64_t probe_end_ns = 0;

  // The call that ends a wait by polling takes over that wait's start.
  bool IsPollInVain() {
    thread_local Polling polling;
    const bool completes = function_.role == MpiFunction::kComplete;
    const bool is_in_vain =
        function_.role == MpiFunction::kPeek || (completes && !HasCompleted());
    const auto poll = [&] {
      return Polling::Poll{call_ns_, end_ns_,
                           ReadClockNs(CLOCK_THREAD_CPUTIME_ID)};
    };
    if (call_ns_ != 0 && is_in_vain) {
      polling.Add(poll());
    } else if (call_ns_ == 0 || !polling.is_under_way() ||
               !(completes || function_.role == MpiFunction::kReceive)) {
      polling.Forget();
    } else if (const auto start_ns = polling.End(poll())) {
      call_ns_ = *start_ns;
      wait_ns_ = call_ns_ + 1;
    }
    return is_in_vain;
  }

  bool HasCompleted() const {
    for (std::size_t i = 0; i < earlier_requests_.size(); ++i) {
      if (mpi->HandleAt(*Find('R'), i) != earlier_requests_[i]) return true;
    }
    return false;
  }

  MpiWord* Find(char letter) const {
    const std::size_t index =
        std::string_view(function_.parameters).find(letter);
    return index != std::string_view::npos ? &arguments_[index] : nullptr;
  }
  MpiWord* Statuses() const { return Find(Find('S') != nullptr ? 'S' : 'A'); }
  int IntAt(char letter) const { return static_cast<int>(*Find(letter)); }

  std::uint64_t Bytes() const {
    std::int64_t count = 0;
    if (const MpiWord* counts = Find('v')) {
      for (int i = mpi->SizeOf(*Find('c')); i-- > 0;) {
        count += variant_ == kLarge
                     ? std::bit_cast<const std::int64_t*>(*counts)[i]
                     : std::bit_cast<const int*>(*counts)[i];
      }
    } else if (const MpiWord* one = Find(Find('n') != nullptr ? 'n' : 's')) {
      count = variant_ == kLarge ? static_cast<std::int64_t>(*one)
                                 : static_cast<int>(*one);
    }
    return count > 0 ? count * mpi->BytesOf(*Find('t')) : 0;
  }

  void StartExchanges() {
    static constexpr std::array<const char*, 2> kUsers = {"mpi", "horovod"};
    Group* const group =
        mpi->GroupOf(*Find('c'), kUsers[variant_ == kHorovod ? 1 : 0]);
    if (group == nullptr) return;
    const Call start{.name = function_.name,
                     .group_stats = &group->stats(),
                     .bytes_are_share = Find('s') != nullptr,
                     .handle = reinterpret_cast<MpiWord>(this),
                     .start_ns = call_ns_};
    const bool does_both = function_.role == MpiFunction::kSendAndReceive;
    if (function_.role == MpiFunction::kCollective) {
      Call call = start;
      call.number = group->NextCollective();
      Start({call}, true);
    } else if (function_.role != MpiFunction::kReceive && IntAt('p') >= 0) {
      Call call = start;
      if (does_both) call.name = "MPI_Send";
      Address(call, *group, true, {IntAt('p'), IntAt('g')});
      Start({call}, true);
    }
    if (does_both || function_.role == MpiFunction::kReceive)
      StartReceive(start, *group);
    if (has_started_ && Find('r') == nullptr && call_ns_ != 0)
      WriteWait(function_.name, start.handle, wait_ns_, end_ns_);
  }

  // A receive's own count is only that of its buffer. Wildcards are negative,
  // and so is the peer that stands for none.
  void StartReceive(Call call, Group& group) {
    call.name = "MPI_Recv";
    const MpiLibrary::Sender sender =
        Find('S') != nullptr ? mpi->SenderIn(*Find('S'), 0)
                             : MpiLibrary::Sender{IntAt('p'), IntAt('g')};
    if (sender.place >= 0 && sender.tag >= 0) {
      Address(call, group, false, sender);
      Start({call}, false);
    } else if (Find('r') != nullptr) {
      Start({call, &group}, false);
    }
  }

  void Start(Request request, bool has_bytes) {
    has_started_ = true;
    Call& call = request.call;
    if (has_bytes && call_ns_ != 0) call.bytes = Bytes();
    if (const MpiWord* handle = Find('r')) {
      call.handle = mpi->HandleAt(*handle, 0);
      call.flags = exchange_stats::kAdvancesInWait;
      requests->insert_or_assign(call.handle, request);
    }
    if (call_ns_ != 0 && request.open_group == nullptr) WriteCall(call);
  }

  std::size_t StatusIndexOf(std::size_t request) const {
    if (Find('S') != nullptr) return 0;
    if (Find('I') == nullptr) return request;
    // The request is complete, so it is among those indices.
    const auto* const indices = std::bit_cast<const int*>(*Find('I'));
    return std::find(indices, indices + earlier_requests_.size(),
                     static_cast<int>(request)) -
           indices;
  }

  // MPI overwrites the handle of each request that it completes.
  void CompleteRequests() {
    for (std::size_t i = 0; i < earlier_requests_.size(); ++i) {
      if (mpi->HandleAt(*Find('R'), i) == earlier_requests_[i]) continue;
      auto entry = requests->extract(earlier_requests_[i]);
      if (entry.empty()) continue;
      auto& [call, open_group] = entry.mapped();
      if (open_group != nullptr) {
        const auto sender = mpi->SenderIn(*Statuses(), StatusIndexOf(i));
        if (sender.place < 0 || sender.place >= open_group->size()) continue;
        Address(call, *open_group, false, sender);
        if (call.start_ns != 0) WriteCall(call);
      }
      if (call_ns_ != 0)
        WriteWait(function_.name, call.handle, wait_ns_, end_ns_);
    }
  }

  const MpiFunction& function_;
  const Variant variant_;
  const std::span<MpiWord> arguments_;
  std::vector<MpiWord> earlier_requests_;
  std::vector<int> statuses_;
  bool has_started_ = false;
  // These are 0 outside windows.
  std::int64_t call_ns_ = 0;
  std::int64_t wait_ns_ = 0;
  std::int64_t end_ns_ = 0;
};

using Forward = int (*)(void* original, const MpiWord* arguments);

int Run(std::size_t index, Variant variant, std::span<MpiWord> arguments,
        Forward forward) {
  Invocation invocation(kMpiFunctions[index], variant, arguments);
  const bool is_prepared = NoThrow([&] {
    invocation.Prepare();
    return true;
  });
  const int result = forward(originals[index][variant], arguments.data());
  if (is_prepared && result == 0) NoThrow([&] { invocation.Conclude(); });
  return result;
}

template <std::size_t... Parameter>
int ForwardTo(void* original, const MpiWord* arguments) {
  return reinterpret_cast<int (*)(decltype(MpiWord{Parameter})...)>(original)(
      arguments[Parameter]...);
}

template <std::size_t Index, Variant OfVariant, std::size_t... Parameter>
int Intercept(decltype(MpiWord{Parameter})... given) {
  std::array arguments{given...};
  return Run(Index, OfVariant, arguments, ForwardTo<Parameter...>);
}

template <std::size_t Index, std::size_t... Parameter>
std::array<void*, kVariantCount> InterceptorsOf(
    std::index_sequence<Parameter...> /*parameters*/) {
  return {reinterpret_cast<void*>(&Intercept<Index, kPlain, Parameter...>),
          reinterpret_cast<void*>(&Intercept<Index, kLarge, Parameter...>),
          reinterpret_cast<void*>(&Intercept<Index, kHorovod, Parameter...>)};
}

template <std::size_t... Index>
auto Interceptors(std::index_sequence<Index...> /*functions*/) {
  return std::array{InterceptorsOf<Index>(
      std::make_index_sequence<
          std::string_view(kMpiFunctions[Index].parameters).size()>())...};
}

int Follow(const char* path, bool is_horovod) {
  void* const library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  const std::optional<MpiLibrary> used =
      library != nullptr ? MpiLibrary::UsedBy(library) : std::nullopt;
  if (!used || (mpi != nullptr && !mpi->IsSameAs(*used))) return 0;
  if (mpi == nullptr) {
    requests = new std::map<MpiWord, Request>;
    mpi = new MpiLibrary(*used);
  }
  const auto interceptors =
      Interceptors(std::make_index_sequence<kMpiFunctions.size()>());
  const auto redirect = [&](std::size_t index, Variant variant) {
    const std::string name = std::string(kMpiFunctions[index].name) +
                             (variant == kLarge ? "_c" : "");
    originals[index][variant] = FindMpiFunction(library, name.c_str());
    // mpi4py looks at a weak import to learn whether MPI has the function.
    if (originals[index][variant] != nullptr)
      RedirectCalls(library, name, interceptors[index][variant]);
  };
  for (std::size_t i = 0; i < kMpiFunctions.size(); ++i) {
    if (!is_horovod) {
      redirect(i, kPlain);
      redirect(i, kLarge);
    } else if (kMpiFunctions[i].is_horovods) {
      redirect(i, kHorovod);
    }
  }
  return 1;
}

}  // namespace
}  // namespace exchanges

extern "C" int tfprof_follow_mpi(const char* path, int is_horovod) noexcept {
  return NoThrow(exchanges::Follow, path, is_horovod != 0);
}

}  // namespace tfprof::collector
