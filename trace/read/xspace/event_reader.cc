#include "trace/read/xspace/event_reader.h"

#include <algorithm>
#include <bit>
#include <cstddef>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/layouts/exchange_stats.h"
#include "trace/read/names/vocabulary.h"
#include "trace/read/xspace/hlo_schedule.h"

namespace tfprof::trace {
namespace {

constexpr std::size_t kMostKeptEvents = 4096;
constexpr std::size_t kMostKeptStatBytes = 256;

std::vector<absl::string_view> OpNames(const Plane& plane,
                                       const HloOpNames& hlo_names) {
  std::vector<absl::string_view> names = hlo_names.All();
  for (const auto& [id, event] : plane.event_names) names.push_back(event.name);
  // A kernel has its op as the text of a stat.
  for (const auto& [id, text] : plane.stat_names) names.push_back(text);
  return names;
}

// The frameworks' own profilers give a kernel its outermost annotation as its
// op.
bool IsRunOfXlaProgram(absl::string_view op) {
  return op == "XlaModule:" || op == "XlaModule" ||
         absl::EndsWith(op, ":_XlaRun") || absl::EndsWith(op, ":XlaLaunch") ||
         IsXlaGraph(op);
}

void TakeInstructionAsOp(Event& kernel, const HloOpNames& names) {
  if (IsXlaGraph(kernel.instruction)) {
    const absl::string_view fusion =
        names.InstructionOf(kernel.program, kernel.name);
    if (!fusion.empty()) kernel.instruction = fusion;
  }
  if (!kernel.instruction.empty()) kernel.op = kernel.instruction;
}

}  // namespace

std::optional<std::uint32_t> TakeRank(absl::string_view& name) {
  absl::string_view rest = name;
  if (!absl::ConsumePrefix(&rest, "rank ")) return std::nullopt;
  const std::size_t space = rest.find(' ');
  std::uint32_t rank = 0;
  if (space == absl::string_view::npos ||
      !absl::SimpleAtoi(rest.substr(0, space), &rank))
    return std::nullopt;
  name = rest.substr(space + 1);
  return rank;
}

enum class EventReader::Key : std::uint8_t {
  kStepNumber,
  kStepCount,
  kLink,
  kLinkStart,
  kLinkEnd,
  kScriptStep,
  kCorrelation,
  kModule,
  kPass,
  kOp,
  kXProfOp,
  kXlaOp,
  kXlaModule,
  kProgram,
  kFunctionCall,
  kAllocator,
  kBytes,
  kBlockAddress,
  kBlockBytes,
  kHostModule,
  kDevice,
  kCopyDetails,
  // The keys from here on are those of ExchangeFacts.
  kGroup,
  kMembers,
  kGroupSize,
  kSelf,
  kPeer,
  kTag,
  kNumber,
  kWholeBytes,
  kShareBytes,
  kHandle,
  kFlags,
  kGroupKey,
  kInstanceKey,
};

EventReader::EventReader(const Plane& plane, const HloOpNames& hlo_names,
                         const ScopeTable& scopes)
    : plane_(plane),
      is_gpu_(plane.is_gpu()),
      hlo_names_(hlo_names),
      layers_(OpNames(plane, hlo_names), scopes),
      recent_(
          std::bit_ceil(std::min(plane.event_names.size(), kMostKeptEvents))) {
  const absl::flat_hash_map<absl::string_view, Key> known = {
      {"step_num", Key::kStepNumber},
      {"steps", Key::kStepCount},
      {"_pt", Key::kLink},
      {"_ct", Key::kLink},
      {"_p", Key::kLinkStart},
      {"_c", Key::kLinkEnd},
      {"script_step_num", Key::kScriptStep},
      {"correlation_id", Key::kCorrelation},
      {"module", Key::kModule},
      {"pass", Key::kPass},
      {"op", Key::kOp},
      {"tf_op", Key::kXProfOp},
      {"hlo_op", Key::kXlaOp},
      {"xla_op", Key::kXlaOp},
      {"xla_module", Key::kXlaModule},
      {"program_id", Key::kProgram},
      {"tf_function_call", Key::kFunctionCall},
      {"allocator_name", Key::kAllocator},
      {"addr", Key::kBlockAddress},
      {"allocation_bytes", Key::kBlockBytes},
      {"bytes_allocated", Key::kBytes},
      {"hlo_module", Key::kHostModule},
      {"device_ordinal", Key::kDevice},
      {"memcpy_details", Key::kCopyDetails},
      {exchange_stats::kGroup, Key::kGroup},
      {exchange_stats::kMembers, Key::kMembers},
      {exchange_stats::kSize, Key::kGroupSize},
      {"group_size", Key::kGroupSize},
      {exchange_stats::kSelf, Key::kSelf},
      {exchange_stats::kPeer, Key::kPeer},
      {exchange_stats::kTag, Key::kTag},
      {exchange_stats::kNumber, Key::kNumber},
      {exchange_stats::kBytes, Key::kWholeBytes},
      {exchange_stats::kShareBytes, Key::kShareBytes},
      {exchange_stats::kHandle, Key::kHandle},
      {exchange_stats::kFlags, Key::kFlags},
      {"group_key", Key::kGroupKey},
      {"instance_key", Key::kInstanceKey}};
  for (const auto& [id, name] : plane.stat_names) {
    // A stage of tf.data can have an event for each element, with many stats.
    if (name == "name" || name == "autotune" || name == "parallelism" ||
        name == "threadpool_size")
      may_describe_stage_.set(id % may_describe_stage_.size());
    if (const auto found = known.find(name); found != known.end()) {
      keys_[id] = found->second;
      may_be_key_.set(id % may_be_key_.size());
    }
  }
  for (const auto& [id, names] : plane.event_names) {
    Type& type = types_[id] = TypeOf(names);
    if (type.meaning.kind == Kind::kRange) type.eager_op = EagerOpIn(type.name);
    if (!type.eager_op.empty()) type.meaning.kind = Kind::kOp;
  }
}

EventReader::Type EventReader::TypeOf(const EventName& names) const {
  const std::string& name = names.name;
  if (const std::optional<wire::Meaning>& stated = names.meaning)
    return {stated->name().empty() ? name : stated->name(),
            Meaning::Of(*stated), true};
  if (is_gpu_) return {name, {KindOfGpuWork(name)}};
  // Release 0.1 wrote PyTorch's "aten::mm" as "aten.mm:mm", shown as it was.
  const std::string& shown = names.display_name;
  if (!shown.empty() && shown != name && std::ranges::count(name, ':') == 1 &&
      TensorFlowType(name) != shown)
    return {shown, WithName({Kind::kOp, true}, shown)};
  return {name, WithName({}, name)};
}

const Event& EventReader::Read(EventCursor& cursor, Depth depth) {
  Decoded& kept = cursor.stat_bytes().size() <= kMostKeptStatBytes
                      ? recent_[cursor.name_id() & (recent_.size() - 1)]
                      : large_;
  if (kept.name_id != cursor.name_id() || kept.depth != depth ||
      kept.stat_bytes != cursor.stat_bytes()) {
    cursor.MoveStatsTo(kept.stat_bytes);
    decoded_ = &kept;
    kept.event = Decode(cursor, depth);
    kept.name_id = cursor.name_id();
    kept.depth = cursor.status().ok() ? std::optional(depth) : std::nullopt;
  }
  kept.event.time = cursor.time();
  return kept.event;
}

// Leaves out the event's time.
Event EventReader::Decode(EventCursor& cursor, Depth depth) {
  Event event{};
  const auto found = types_.find(cursor.name_id());
  if (found == types_.end()) return event;
  const Type& type = found->second;
  event.name = type.name;
  event.kind = type.meaning.kind;
  event.op = type.meaning.counts_as_op ? type.name : type.eager_op;
  if (depth == Depth::kOutline && event.kind == Kind::kAllocation) return event;
  stated_op_ = {};
  cursor.ForEachStat(
      [&](std::uint64_t id) { return may_be_key_[id % may_be_key_.size()]; },
      [&](const FileStat& stat) {
        if (const auto key = keys_.find(stat.key_id); key != keys_.end())
          Take(key->second, stat, type, event);
      });
  // In a file that states no kinds, a call to the GPU shows by its correlation.
  if (!type.is_stated && event.kind == Kind::kRange && event.correlation != 0)
    event.kind = Kind::kGpuCall;
  if (depth == Depth::kOutline) return event;
  if (!event.instruction.empty() && !hlo_names_.collectives().empty())
    FindXlaCollective(event);
  if (!event.instruction.empty()) {
    // A program that has an id is not taken for another of the same name.
    const bool goes_by_name =
        is_gpu_ &&
        (event.program == 0 ||
         event.program == absl::Hash<absl::string_view>()(event.module));
    event.product = hlo_names_.products().Find(
        event.program, goes_by_name ? event.module : "", event.instruction);
  }
  if (is_gpu_ && !type.is_stated && IsRunOfXlaProgram(event.op))
    TakeInstructionAsOp(event, hlo_names_);
  if (event.layer.empty() && !event.op.empty()) FindLayer(event);
  if (!stated_op_.empty()) {
    event.op = stated_op_;
  } else if (is_gpu_ && !type.is_stated) {
    event.op = OpAsTheFrameworkHasIt(event.op);
  }
  if (const bool wants_all =
          depth == Depth::kStats || event.kind == Kind::kNote;
      wants_all || absl::StartsWith(event.name, "Iterator::"))
    TakeStats(cursor, wants_all, event);
  return event;
}

ExchangeFacts& EventReader::FactsOf(Event& event) {
  if (event.exchange == nullptr) event.exchange = &(decoded_->facts = {});
  return decoded_->facts;
}

// An instruction can have any name, so only its program tells for sure.
void EventReader::FindXlaCollective(Event& event) {
  const XlaCollective* const collective =
      hlo_names_.collectives().Find(event.program, event.instruction);
  if (collective == nullptr || is_gpu_) return;
  FactsOf(event).xla = collective;
  event.kind = Kind::kCollective;
}

void EventReader::TakeFact(Key key, const FileStat& stat, Event& event) {
  ExchangeFacts& facts = FactsOf(event);
  const auto small = static_cast<std::uint32_t>(stat.bits);
  if (key == Key::kGroup) facts.group = stat.TextIn(plane_);
  if (key == Key::kMembers) facts.members = stat.TextIn(plane_);
  if (key == Key::kGroupSize) facts.size = small;
  if (key == Key::kSelf) facts.self = small;
  if (key == Key::kPeer) facts.peer = small;
  if (key == Key::kTag) facts.tag = small;
  if (key == Key::kNumber) facts.number = stat.bits;
  if (key == Key::kWholeBytes || key == Key::kShareBytes)
    facts.bytes = stat.bits;
  if (key == Key::kShareBytes) facts.bytes_are_share = true;
  if (key == Key::kHandle) facts.handle = stat.bits;
  if (key == Key::kFlags) facts.flags = small;
  if (key == Key::kGroupKey) facts.group_key = stat.bits;
  if (key == Key::kInstanceKey) facts.instance_key = stat.bits;
}

void EventReader::FindLayer(Event& event) {
  const bool is_compiled =
      !event.instruction.empty() && (!is_gpu_ || event.op == event.instruction);
  const bool has_own_time = is_gpu_ || event.kind == Kind::kOp ||
                            event.kind == Kind::kCollective ||
                            event.kind == Kind::kAllocation;
  if (!has_own_time && !is_compiled) return;
  const LayerNames::Place& place = layers_.Of(
      is_compiled ? hlo_names_.Of(event.program, event.instruction) : event.op);
  // A loop's time is that of its ops, but only the loop runs once for a call.
  if (has_own_time) event.layer = place.layer;
  event.is_backward = event.is_backward || place.is_backward;
  event.scope = place.scope;
}

// A kernel's op is spelled for XProf, as "aten.mm:mm" for "aten::mm".
absl::string_view EventReader::OpAsTheFrameworkHasIt(absl::string_view op) {
  if (absl::ConsumeSuffix(&op, ":")) return op;
  const std::size_t colon = op.find(':');
  if (colon == absl::string_view::npos) return op;
  const absl::string_view type = op.substr(colon + 1);
  absl::string_view space = op.substr(0, colon);
  if (!absl::ConsumeSuffix(&space, type) || !absl::ConsumeSuffix(&space, "."))
    return op;
  decoded_->op.clear();
  absl::StrAppend(&decoded_->op, space, "::", type);
  return decoded_->op;
}

void EventReader::Take(Key key, const FileStat& stat, const Type& type,
                       Event& event) {
  const auto whole = [&](double least, double most) {
    return static_cast<std::uint64_t>(std::clamp(stat.number(), least, most));
  };
  const auto refine = [&](absl::string_view name) {
    if (!type.is_stated && !is_gpu_)
      event.kind = WithStat(event.kind, name, stat.TextIn(plane_));
  };
  switch (key) {
    case Key::kStepNumber:
      if (!is_gpu_) event.kind = Kind::kStep;
      event.step_number = whole(0, 1e15);
      event.step_count = std::max(event.step_count, 1U);
      break;
    case Key::kStepCount:
      event.step_count = whole(1, 1e9);
      break;
    case Key::kLink:
      if (!type.is_stated && event.name == "window") event.kind = Kind::kStep;
      break;
    case Key::kLinkStart:
      event.link = stat.bits;
      break;
    case Key::kLinkEnd:
      if (event.kind == Kind::kOpEnd) event.link = stat.bits;
      break;
    case Key::kScriptStep:
      event.is_script_mark = true;
      break;
    case Key::kCorrelation:
      event.correlation = static_cast<std::uint32_t>(stat.bits);
      break;
    case Key::kModule:
      if (!type.is_stated && event.kind == Kind::kRange &&
          IsCallOf(event.name, stat.TextIn(plane_)))
        event.kind = Kind::kLayer;
      if (is_gpu_ || event.kind == Kind::kLayer || !event.op.empty())
        event.layer = stat.TextIn(plane_);
      break;
    case Key::kPass:
      event.is_backward = stat.TextIn(plane_) == "backward";
      break;
    case Key::kOp:
      if (is_gpu_) stated_op_ = stat.TextIn(plane_);
      break;
    case Key::kXProfOp:
      if (is_gpu_) event.op = stat.TextIn(plane_);
      // TensorFlow's allocations name their op without its type.
      if (event.kind == Kind::kAllocation &&
          !absl::EndsWith(stat.TextIn(plane_), " (memory)"))
        event.op = decoded_->op = absl::StrCat(stat.TextIn(plane_), ":");
      break;
    case Key::kXlaOp:
      event.instruction = stat.TextIn(plane_);
      if (event.op.empty()) event.op = event.instruction;
      refine("hlo_op");
      break;
    case Key::kXlaModule:
      event.module = stat.TextIn(plane_);
      event.program = absl::Hash<absl::string_view>()(event.module);
      break;
    case Key::kHostModule:
      event.module = stat.TextIn(plane_);
      break;
    case Key::kDevice:
      event.device = static_cast<std::uint32_t>(stat.bits);
      break;
    case Key::kProgram:
      event.program = stat.bits;
      break;
    case Key::kFunctionCall:
      refine("tf_function_call");
      break;
    case Key::kAllocator:
      if (event.kind != Kind::kAllocation) break;
      TakeRank(event.allocator = stat.TextIn(plane_));
      event.is_gpu_memory = IsGpuAllocator(event.allocator);
      break;
    case Key::kCopyDetails:
      event.pageable_bytes = PageableBytesIn(stat.TextIn(plane_));
      break;
    case Key::kBytes:
      event.value = stat.number();
      break;
    case Key::kBlockAddress:
      event.block_address = stat.bits;
      break;
    case Key::kBlockBytes:
      event.block_bytes = stat.number();
      break;
    default:
      TakeFact(key, stat, event);
  }
}

void EventReader::TakeStats(EventCursor& cursor, bool wants_all, Event& event) {
  using Kinds = wire::EventType::Stat;
  std::vector<Stat>& stats = decoded_->stats;
  stats.clear();
  const auto is_wanted = [&](std::uint64_t id) {
    return wants_all || may_describe_stage_[id % may_describe_stage_.size()];
  };
  cursor.ForEachStat(is_wanted, [&](const FileStat& stat) {
    const auto key = plane_.stat_names.find(stat.key_id);
    // The keys that start with an underscore link events for XProf.
    if (key == plane_.stat_names.end() || key->second.empty() ||
        key->second.starts_with('_') || stat.kind == FileStat::Kind::kBytes)
      return;
    const Kinds::Kind kind =
        stat.kind == FileStat::Kind::kSigned     ? Kinds::INT64
        : stat.kind == FileStat::Kind::kUnsigned ? Kinds::UINT64
        : stat.kind == FileStat::Kind::kDouble   ? Kinds::DOUBLE
                                                 : Kinds::TEXT;
    stats.push_back({key->second, kind, stat.TextIn(plane_), stat.bits});
  });
  event.stats = stats;
}

}  // namespace tfprof::trace
