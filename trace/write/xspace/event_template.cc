#include "trace/write/xspace/event_template.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/text/text.h"
#include "proto/xspace.pb.h"
#include "trace/write/xspace/proto_bytes.h"
#include "trace/write/xspace/xprof_names.h"

namespace tfprof::trace {
namespace {

using Kinds = wire::EventType::Stat;

constexpr absl::string_view kOverflowName = "(too many different names)";

// Some keys steer how XProf finds steps, which only our own marks may do.
absl::string_view NeutralKey(absl::string_view key) {
  if (key == "step_num") return "script_step_num";
  if (key == "step_name") return "script_step_name";
  if (key == "group_id") return "script_group_id";
  return key;
}

std::int64_t KeyId(absl::string_view key, PlaneDictionary& dictionary) {
  const std::optional<std::int64_t> id = dictionary.KeyId(NeutralKey(key));
  return id ? *id : dictionary.OwnKeyId(kOverflowName);
}

int ValueField(Kinds::Kind kind) {
  if (kind == Kinds::DOUBLE) return xspace::Stat::kDoubleValueFieldNumber;
  return kind == Kinds::UINT64 ? xspace::Stat::kUint64ValueFieldNumber
                               : xspace::Stat::kInt64ValueFieldNumber;
}

void AppendStat(const xspace::Stat& stat, std::string& out) {
  AppendBytesField(xspace::Event::kStatsFieldNumber, stat.SerializeAsString(),
                   out);
}

char* PutNumberStat(std::int64_t key_id, int value_field, std::uint64_t bits,
                    char* out) {
  // Such a stat is shorter than 128 bytes, so its length takes one.
  char* const stat = PutLengthField(xspace::Event::kStatsFieldNumber, 0, out);
  out = PutVarintField(xspace::Stat::kMetadataIdFieldNumber, key_id, stat);
  out = value_field == xspace::Stat::kDoubleValueFieldNumber
            ? PutFixed64Field(value_field, bits, out)
            : PutVarintField(value_field, bits, out);
  stat[-1] = static_cast<char>(out - stat);
  return out;
}

std::optional<std::int64_t> EventId(const wire::EventType& type,
                                    PlaneDictionary& dictionary) {
  const Spelling spelling = SpellForXProf(type);
  wire::Meaning meaning = type.meaning();
  if (spelling.display_name == type.name())
    meaning.set_name(ValidUtf8(type.name()));
  return dictionary.EventId(spelling.name, spelling.display_name, meaning);
}

}  // namespace

void AppendTextStat(absl::string_view key, absl::string_view text,
                    PlaneDictionary& dictionary, std::string& event) {
  xspace::Stat stat;
  stat.set_metadata_id(KeyId(key, dictionary));
  // Values share their table with keys, where even an unused "group_id" counts.
  const std::optional<std::int64_t> id =
      NeutralKey(text) == text ? dictionary.ValueId(text) : std::nullopt;
  if (id) {
    stat.set_ref_value(*id);
  } else {
    stat.set_text_value(ValidUtf8(text));
  }
  AppendStat(stat, event);
}

void AppendLabel(absl::string_view label, PlaneDictionary& dictionary,
                 std::string& event) {
  xspace::Stat stat;
  stat.set_metadata_id(dictionary.OwnKeyId("step_name"));
  stat.set_text_value(std::string(label));
  AppendStat(stat, event);
}

EventTemplate EventTemplate::ForRank(const wire::EventType& type,
                                     std::uint32_t rank,
                                     PlaneDictionary& dictionary,
                                     std::uint64_t program_shift) {
  EventTemplate result;
  std::string& constants = result.constant_stats_;
  const Meaning meaning = Meaning::Of(type.meaning());
  const std::optional<std::int64_t> id = EventId(type, dictionary);
  result.metadata_id_ =
      id ? *id : dictionary.OwnEventId(kOverflowName, meaning);
  if (!id) {
    // The full dictionary would refuse this key too.
    dictionary.OwnKeyId("name");
    AppendTextStat("name", type.name(), dictionary, constants);
  }

  for (const wire::EventType::Stat& stat : type.stats()) {
    if (stat.kind() != Kinds::TEXT) {
      result.AddNumber(stat, rank, dictionary);
      if (stat.key() == "program_id")
        result.slots_.back().addend = program_shift;
    } else if (stat.key() == "allocator_name") {
      // The memory profile draws one curve for each name.
      AppendTextStat(stat.key(), absl::StrCat("rank ", rank, " ", stat.text()),
                     dictionary, constants);
    } else if (stat.key() == "op" && meaning.kind == Kind::kAllocation) {
      // XProf's op stats count this event as a call of whatever it names.
      AppendTextStat("tf_op", stat.text() + " (memory)", dictionary, constants);
    } else if (stat.key() != "_r") {
      AppendTextStat(stat.key(), stat.text(), dictionary, constants);
    }
  }
  return result;
}

EventTemplate EventTemplate::Own(absl::string_view name,
                                 const std::vector<absl::string_view>& keys,
                                 PlaneDictionary& dictionary, Kind kind) {
  EventTemplate result;
  result.metadata_id_ = dictionary.OwnEventId(name, {kind});
  for (const absl::string_view key : keys) {
    result.slots_.push_back(
        {dictionary.OwnKeyId(key), xspace::Stat::kInt64ValueFieldNumber});
  }
  return result;
}

void EventTemplate::AddNumber(const wire::EventType::Stat& stat,
                              std::uint32_t rank, PlaneDictionary& dictionary) {
  const std::string& key = stat.key();
  if (key == "_r") {
    // TensorFlow marks each function call as a root, of which XProf would make
    // a step.
    slots_.push_back({});
  } else if (key == "iter_num") {
    // A value above 0 makes XProf take loop iterations for the steps.
    xspace::Stat zero;
    zero.set_metadata_id(dictionary.OwnKeyId(key));
    zero.set_int64_value(0);
    AppendStat(zero, constant_stats_);
    slots_.push_back(
        {dictionary.OwnKeyId("loop_iteration"), ValueField(stat.kind())});
  } else if (key == "_p" || key == "_c") {
    // Processes use the same ids to link events. This moves each rank's far
    // from the others'.
    constexpr std::uint64_t kSpread = 0x9E3779B97F4A7C15;
    slots_.push_back({dictionary.OwnKeyId(key),
                      xspace::Stat::kUint64ValueFieldNumber,
                      (std::uint64_t{rank} + 1) * kSpread});
  } else if (key == "async") {
    // With this key, XProf does not expect the event to nest.
    slots_.push_back({dictionary.OwnKeyId("_a"), ValueField(stat.kind())});
  } else if (key == "correlation_id") {
    // All ranks of a file share these ids. 0 is for the events that are
    // invented for the overview.
    slots_.push_back({dictionary.OwnKeyId(key),
                      xspace::Stat::kUint64ValueFieldNumber,
                      (std::uint64_t{rank} + 1) << 32});
  } else {
    slots_.push_back({KeyId(key, dictionary), ValueField(stat.kind())});
  }
}

absl::string_view EventTemplate::Encode(Span time,
                                        std::span<const std::uint64_t> values,
                                        std::string& buffer) const {
  const std::size_t room =
      kMaxFieldBytes * (3 + 3 * slots_.size()) + constant_stats_.size();
  if (buffer.size() < room) buffer.resize(room);
  char* out = PutVarintField(xspace::Event::kMetadataIdFieldNumber,
                             metadata_id_, buffer.data());
  out = PutVarintField(xspace::Event::kOffsetPsFieldNumber,
                       static_cast<std::uint64_t>(time.start_ns) * 1000, out);
  out = PutVarintField(
      xspace::Event::kDurationPsFieldNumber,
      static_cast<std::uint64_t>(time.end_ns - time.start_ns) * 1000, out);
  out = std::copy(constant_stats_.begin(), constant_stats_.end(), out);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.key_id == 0) continue;
    out = PutNumberStat(slot.key_id, slot.value_field, values[i] + slot.addend,
                        out);
  }
  return {buffer.data(), static_cast<std::size_t>(out - buffer.data())};
}

}  // namespace tfprof::trace
