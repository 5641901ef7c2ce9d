#include "trace/read/torch_json/torch_trace.h"

#include <simdjson.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "trace/read/torch_json/event_parser.h"
#include "trace/read/torch_json/input_file.h"
#include "trace/read/torch_json/json_splitter.h"

namespace tfprof::trace::torch_json {
namespace {

using Value = simdjson::simdjson_result<simdjson::dom::element>;

constexpr std::uint32_t kMostRanks = 1 << 20;

std::optional<std::uint64_t> NumberIn(const Value& value) {
  std::uint64_t number = 0;
  if (value.get(number) != simdjson::SUCCESS) return std::nullopt;
  return number;
}

std::uint32_t SmallNumberIn(const Value& value) {
  return static_cast<std::uint32_t>(NumberIn(value).value_or(0));
}

std::string TextIn(const Value& value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

// `rest` is all of the file but its events.
void Describe(const std::string& rest, Process& process) {
  simdjson::dom::parser parser;
  const Value root = parser.parse(rest);
  const Value job = root["distributedInfo"];
  if (const auto rank = NumberIn(job["rank"]); rank && *rank < kMostRanks)
    process.rank = *rank;
  process.world_size = std::min(SmallNumberIn(job["world_size"]), kMostRanks);
  process.host = TextIn(root["host_name"]);
  process.base_unix_ns = static_cast<std::int64_t>(std::min<std::uint64_t>(
      NumberIn(root["baseTimeNanoseconds"]).value_or(0), INT64_MAX / 4));
  simdjson::dom::array gpus;
  if (root["deviceProperties"].get(gpus) != simdjson::SUCCESS) return;
  for (const simdjson::dom::element gpu : gpus) {
    process.gpus.push_back({SmallNumberIn(gpu["id"]), TextIn(gpu["name"]),
                            SmallNumberIn(gpu["computeMajor"]),
                            SmallNumberIn(gpu["computeMinor"]),
                            SmallNumberIn(gpu["numSms"]),
                            NumberIn(gpu["totalGlobalMem"]).value_or(0)});
  }
}

// By default, tensorboard_trace_handler names a file
// HOST_PID.TIME.pt.trace.json.
std::string HostInName(const std::string& name) {
  absl::string_view text = absl::StripSuffix(name, ".gz");
  if (!absl::ConsumeSuffix(&text, ".pt.trace.json")) return "";
  std::uint64_t number = 0;
  for (const char separator : {'.', '_'}) {
    const std::size_t at = text.rfind(separator);
    if (at == absl::string_view::npos ||
        !absl::SimpleAtoi(text.substr(at + 1), &number))
      return "";
    text = text.substr(0, at);
  }
  // A name of the script's own often ends in a rank or a step, and those are
  // small.
  constexpr std::uint64_t kLeastLikelyProcessId = 1024;
  return number >= kLeastLikelyProcessId ? std::string(text) : "";
}

// A trace does not say which ops compute gradients. They run inside a call of
// the autograd engine, which comes ahead of them in the file.
class BackwardCalls {
 public:
  void Mark(Event& event) {
    Op* const op = std::get_if<Op>(&event.kind);
    if (op == nullptr) return;
    if (absl::StartsWith(event.name, kEngineCall))
      latest_by_thread_[event.thread] = {event.start_ns, event.end_ns};
    const auto call = latest_by_thread_.find(event.thread);
    op->is_backward = call != latest_by_thread_.end() &&
                      event.start_ns >= call->second.first &&
                      event.end_ns <= call->second.second;
  }

 private:
  absl::flat_hash_map<std::uint32_t, std::pair<std::int64_t, std::int64_t>>
      latest_by_thread_;
};

}  // namespace

absl::StatusOr<Process> ReadTorchTrace(
    const Path& path, const std::function<void(const Event&)>& on_event) {
  TFPROF_ASSIGN_OR_RETURN(const FileKind kind, KindOf(path));
  if (kind.format != FileKind::kJson) {
    return absl::NotFoundError(absl::StrCat(
        "it is ",
        kind.format == FileKind::kTarball ? "a tarball" : kind.description));
  }
  TFPROF_ASSIGN_OR_RETURN(InputFile input, InputFile::Open(path));
  Process process;
  TorchEventParser parser;
  BackwardCalls backward_calls;
  bool has_objects = false;  // Of Chrome's format.
  bool has_events = false;
  const absl::StatusOr<std::string> split =
      SplitJsonTrace(input, [&](std::string& json) {
        has_objects = has_objects || absl::StrContains(json, "\"ph\"");
        Event event;
        const TorchEventParser::Outcome outcome = parser.Parse(json, event);
        if (outcome == TorchEventParser::Outcome::kDamaged)
          ++process.damaged_events;
        if (outcome == TorchEventParser::Outcome::kEvent) {
          has_events = true;
          backward_calls.Mark(event);
          on_event(event);
        }
        // A data set in JSON is given up at its first object.
        return has_objects;
      });
  if (!split.ok() && (has_objects || absl::IsDataLoss(split.status())))
    return split.status();
  const std::string rest = split.value_or("");
  if (!has_events) {
    return absl::NotFoundError(
        absl::StrContains(rest, "\"schemaVersion\"")
            ? "it is a trace from PyTorch's profiler in which nothing was "
              "recorded"
        : has_objects ? "it is a trace in Chrome's format, but not one of "
                        "PyTorch's profiler"
                      : "it is JSON, but not a trace");
  }
  Describe(rest, process);
  if (process.host.empty()) process.host = HostInName(path.filename());
  return process;
}

}  // namespace tfprof::trace::torch_json
