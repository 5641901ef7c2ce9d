#ifndef TFPROF_TRACE_WRITE_XSPACE_EVENT_TEMPLATE_H_
#define TFPROF_TRACE_WRITE_XSPACE_EVENT_TEMPLATE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "proto/batch.pb.h"
#include "trace/model/span.h"
#include "trace/write/xspace/plane_dictionary.h"

namespace tfprof::trace {

// Makes a field that can be appended to an encoded XEvent.
void AppendTextStat(absl::string_view key, absl::string_view text,
                    PlaneDictionary& dictionary, std::string& event);
// Gives one event the name that the trace viewer shows for it.
void AppendLabel(absl::string_view label, PlaneDictionary& dictionary,
                 std::string& event);

// Encodes the events of one type as XEvents. All that they share is encoded
// once, and that is where names and stats are changed so that XProf reads
// several ranks in one plane correctly.
class EventTemplate {
 public:
  // For a framework's events.
  static EventTemplate ForRank(const wire::EventType& type, std::uint32_t rank,
                               PlaneDictionary& dictionary,
                               std::uint64_t program_shift = 0);
  // For tfprof's own events, with an integer for each key. Nothing is changed.
  static EventTemplate Own(absl::string_view name,
                           const std::vector<absl::string_view>& keys,
                           PlaneDictionary& dictionary,
                           Kind kind = Kind::kRange);

  // Returns an XEvent, which is in `buffer`. `values` has one entry for each
  // stat that is not text.
  absl::string_view Encode(Span time, std::span<const std::uint64_t> values,
                           std::string& buffer) const;

 private:
  struct Slot {
    std::int64_t key_id;  // 0 leaves the stat out.
    int value_field;
    std::uint64_t addend = 0;
  };

  void AddNumber(const wire::EventType::Stat& stat, std::uint32_t rank,
                 PlaneDictionary& dictionary);

  std::int64_t metadata_id_ = 0;
  std::string constant_stats_;
  std::vector<Slot> slots_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_WRITE_XSPACE_EVENT_TEMPLATE_H_
