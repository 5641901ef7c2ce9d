#include "collector/sources/exchanges/mpi_library.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "collector/core/process/loaded_libraries.h"

namespace tfprof::collector::exchanges {

void* FindMpiFunction(void* library, const char* name) {
  void* const global = dlsym(RTLD_DEFAULT, name);
  return global != nullptr ? global : dlsym(library, name);
}

std::optional<MpiLibrary> MpiLibrary::UsedBy(void* library) {
  const auto address_of = [&](const char* name) {
    return reinterpret_cast<MpiWord>(FindMpiFunction(library, name));
  };
  MpiLibrary found;
  found.world_ = address_of("ompi_mpi_comm_world");
  found.is_open_ = dlsym(library, "ompi_mpi_comm_world") != nullptr;
  if (found.is_open_) {
    found.bitwise_and_ = address_of("ompi_mpi_op_band");
    found.bitwise_or_ = address_of("ompi_mpi_op_bor");
  } else if (dlsym(library, "MPIR_Dup_fn") != nullptr) {
    found.world_ = 0x44000000;
    found.bitwise_and_ = 0x58000006;
    found.bitwise_or_ = 0x58000008;
  } else {
    return std::nullopt;
  }
  // Under these names, a site's tool does not count our queries as the job's.
  const bool is_whole =
      FindFunction(library, "PMPI_Comm_size", found.size_) &&
      FindFunction(library, "PMPI_Comm_rank", found.rank_) &&
      FindFunction(library, "PMPI_Comm_test_inter", found.is_between_two_) &&
      FindFunction(library, "PMPI_Comm_group", found.group_) &&
      FindFunction(library, "PMPI_Type_size", found.type_size_) &&
      FindFunction(library, "PMPI_Group_free", found.free_group_) &&
      FindFunction(library, "PMPI_Group_translate_ranks", found.translate_) &&
      // With another MPI in the global scope, calls would go to that one.
      address_of("PMPI_Comm_size") == reinterpret_cast<MpiWord>(found.size_);
  if (!is_whole) return std::nullopt;
  return found;
}

MpiWord MpiLibrary::Handle(MpiWord argument) const {
  return is_open_ ? argument : static_cast<MpiWord>(static_cast<int>(argument));
}

MpiWord MpiLibrary::HandleAt(MpiWord array, std::size_t index) const {
  return is_open_
             ? std::bit_cast<const MpiWord*>(array)[index]
             : static_cast<MpiWord>(std::bit_cast<const int*>(array)[index]);
}

bool MpiLibrary::IsBitwise(MpiWord reduction) const {
  return Handle(reduction) == bitwise_and_ || Handle(reduction) == bitwise_or_;
}

MpiLibrary::Sender MpiLibrary::SenderIn(MpiWord statuses,
                                        std::size_t index) const {
  const int* const fields = std::bit_cast<const int*>(statuses) +
                            index * status_ints() + (is_open_ ? 0 : 2);
  return {fields[0], fields[1]};
}

int MpiLibrary::BytesOf(MpiWord type) const {
  int bytes = 0;
  type_size_(Handle(type), &bytes);
  return std::max(bytes, 0);
}

int MpiLibrary::SizeOf(MpiWord communicator) const {
  int size = 0;
  size_(Handle(communicator), &size);
  return size;
}

std::vector<int> MpiLibrary::MembersOf(MpiWord communicator) const {
  std::vector<int> places(SizeOf(communicator));
  std::iota(places.begin(), places.end(), 0);
  if (communicator == world_) return places;
  MpiWord own = 0;
  MpiWord world = 0;
  group_(communicator, &own);
  group_(world_, &world);
  std::vector<int> members(places.size());
  translate_(Handle(own), static_cast<int>(places.size()), places.data(),
             Handle(world), members.data());
  free_group_(&own);
  free_group_(&world);
  // A process that was spawned later is not in this world.
  return std::ranges::min(members) >= 0 ? members : std::vector<int>();
}

Group* MpiLibrary::GroupOf(MpiWord communicator, const char* user) {
  constexpr std::size_t kMaxGroups = 4096;
  communicator = Handle(communicator);
  const auto [known, is_new] =
      by_communicator_.try_emplace({communicator, user});
  if (!is_new) return known->second;
  int is_between_two = 0;
  is_between_two_(communicator, &is_between_two);
  if (is_between_two != 0 || groups_.size() == kMaxGroups) return nullptr;
  const std::vector<int> members = MembersOf(communicator);
  if (members.size() < 2) return nullptr;
  int self = 0;
  rank_(communicator, &self);
  return known->second =
             &groups_
                  .try_emplace({user, members}, user, members,
                               static_cast<int>(members.size()), self)
                  .first->second;
}

void MpiLibrary::Forget(MpiWord communicator) {
  std::erase_if(by_communicator_, [&](const auto& entry) {
    return entry.first.first == communicator;
  });
}

}  // namespace tfprof::collector::exchanges
