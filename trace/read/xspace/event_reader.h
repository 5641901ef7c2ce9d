#ifndef TFPROF_TRACE_READ_XSPACE_EVENT_READER_H_
#define TFPROF_TRACE_READ_XSPACE_EVENT_READER_H_

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "trace/model/host_trace.h"
#include "trace/read/names/layer_names.h"
#include "trace/read/names/scope_table.h"
#include "trace/read/xspace/event_cursor.h"
#include "trace/read/xspace/hlo_op_names.h"
#include "trace/read/xspace/space_file.h"

namespace tfprof::trace {

// Takes "rank N " off the front of a name.
std::optional<std::uint32_t> TakeRank(absl::string_view& name);

// Gives the events of one plane their types. A file of ours states them. For
// any other file, they are told from names and stats.
class EventReader {
 public:
  // All three must outlast the reader.
  EventReader(const Plane& plane, const HloOpNames& hlo_names,
              const ScopeTable& scopes);

  // The result lasts until the next call.
  const Event& Read(EventCursor& cursor, Depth depth);

 private:
  enum class Key : std::uint8_t;
  struct Type {
    absl::string_view name;
    Meaning meaning;
    bool is_stated = false;
    absl::string_view eager_op;
  };

  // An event, with all that its texts and pointers can refer to.
  struct Decoded {
    std::uint64_t name_id = 0;
    std::optional<Depth> depth;  // Empty until it holds an event.
    std::string stat_bytes;
    Event event;
    std::string op;
    ExchangeFacts facts;
    std::vector<Stat> stats;
  };

  Type TypeOf(const EventName& names) const;
  Event Decode(EventCursor& cursor, Depth depth);
  void Take(Key key, const FileStat& stat, const Type& type, Event& event);
  void TakeFact(Key key, const FileStat& stat, Event& event);
  ExchangeFacts& FactsOf(Event& event);
  void FindXlaCollective(Event& event);
  void FindLayer(Event& event);
  void TakeStats(EventCursor& cursor, bool wants_all, Event& event);
  absl::string_view OpAsTheFrameworkHasIt(absl::string_view op);

  const Plane& plane_;
  const bool is_gpu_;
  const HloOpNames& hlo_names_;
  absl::flat_hash_map<std::uint64_t, Type> types_;
  absl::flat_hash_map<std::uint64_t, Key> keys_;
  std::bitset<4096> may_be_key_;
  std::bitset<4096> may_describe_stage_;
  LayerNames layers_;
  // Most events differ only in their times from the last one of their name, so
  // that one is kept, by the low bits of the name's id.
  std::vector<Decoded> recent_;
  Decoded large_;  // For any event that is too large to keep.
  // These two are of the event that is being decoded.
  Decoded* decoded_ = nullptr;
  absl::string_view stated_op_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_XSPACE_EVENT_READER_H_
