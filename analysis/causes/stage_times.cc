#include "analysis/causes/stage_times.h"

#include <algorithm>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "analysis/causes/note.h"

namespace tfprof::analysis {
namespace {

constexpr std::size_t kMostStages = 512;
// Shares of the time in which a stage with threads is waited for, for which its
// inputs are busy too.
constexpr double kAlwaysBusy = 0.85;
constexpr double kOftenBusy = 0.3;

// Such a stage makes a new input, with a new number, for each element.
bool NumbersElements(absl::string_view type) {
  return type == "FlatMap" || (absl::StrContains(type, "Interleave") &&
                               !absl::StartsWith(type, "Directed"));
}

}  // namespace

std::int64_t StageTimes::Cover::Add(trace::Span span, const Cover& other) {
  const std::int64_t from_ns = std::max(span.start_ns, until_ns);
  if (span.end_ns <= from_ns) return 0;
  ns += span.end_ns - from_ns;
  until_ns = span.end_ns;
  return std::clamp(other.until_ns, from_ns, span.end_ns) - from_ns;
}

StageTimes::Node* StageTimes::NodeAt(absl::string_view path) {
  auto& [latest_path, latest] = by_length_[path.size() % by_length_.size()];
  if (latest_path == path) return latest;
  latest_path.assign(path.data(), path.size());
  if (const auto known = by_path_.find(path); known != by_path_.end())
    return latest = known->second;
  // A path can have the number of an element in it.
  if (by_path_.size() >= kMostStages) by_path_.clear();
  return latest = by_path_[path] = FindOrAddNode(path);
}

// A path is like "Iterator::Root::Prefetch::Zip[1]::Map".
StageTimes::Node* StageTimes::FindOrAddNode(absl::string_view path) {
  Node* node = nullptr;
  std::string key;
  std::uint32_t input = 0;
  bool is_inner = false;
  for (const absl::string_view part : absl::StrSplit(path, "::")) {
    const absl::string_view type = part.substr(0, part.find('['));
    absl::StrAppend(&key, is_inner ? "+" : "/", input, type);
    if (nodes_.size() >= kMostStages && !nodes_.contains(key)) return nullptr;
    const auto [entry, is_new] = nodes_.try_emplace(key);
    if (is_new) {
      entry->second.stage = {
          .type = std::string(type), .input = input, .is_inner = is_inner};
      entry->second.consumer = node;
      if (node != nullptr) node->inputs.push_back(&entry->second);
    }
    node = &entry->second;
    const absl::string_view number = part.substr(type.size());
    is_inner = !number.empty() && NumbersElements(type);
    if (number.size() < 3 || is_inner ||
        !absl::SimpleAtoi(number.substr(1, number.size() - 2), &input))
      input = 0;
  }
  return node;
}

void StageTimes::Add(const trace::Event& event) {
  Node* node = NodeAt(event.name);
  if (node == nullptr) return;
  const Note stats(event);
  if (node->own.ns == 0) {
    node->stage.name = stats.Text("name");
    node->stage.is_autotuned = stats.Text("autotune") == "true";
    node->stage.pool_threads = stats.Count("threadpool_size");
  }
  node->stage.parallelism = stats.Count("parallelism");
  node->both_ns += node->own.Add(event.time, node->of_inputs);
  if (Node* consumer = node->consumer)
    consumer->both_ns += consumer->of_inputs.Add(event.time, consumer->own);
}

SlowPath StageTimes::PathThrough(const Node& slow) {
  SlowPath path;
  for (const Node* node = &slow; node->consumer != nullptr;
       node = node->consumer)
    path.stages.push_back(node->stage);
  std::ranges::reverse(path.stages);
  path.slow = path.stages.size() - 1;
  for (const Node* node = &slow; !node->inputs.empty();) {
    node = std::ranges::max(node->inputs, {},
                            [](const Node* each) { return each->own.ns; });
    path.stages.push_back(node->stage);
  }
  return path;
}

// The share of a stage's delay that is its inputs'.
double StageTimes::SharePassedOn(const Node& node,
                                 const OpSeconds& op_seconds) {
  const std::string& type = node.stage.type;
  if (node.inputs.empty()) return 0;
  // These do no work of their own.
  if (type == "Prefetch" || type == "Root" || type == "Model" ||
      node.own.ns == 0)
    return 1;
  const double together =
      static_cast<double>(node.both_ns) / static_cast<double>(node.own.ns);
  if (!absl::StrContains(type, "Parallel") && type != "MapAndBatch")
    return together;
  if (together >= kAlwaysBusy) return 1;
  // Its calls may only have waited for threads that its inputs were using.
  const double work_ns = 1e9 * op_seconds(PathThrough(node)) /
                         std::max(node.stage.parallelism, 1U);
  return together >= kOftenBusy &&
                 work_ns < static_cast<double>(node.of_inputs.ns) / 2
             ? 1
             : 0;
}

void StageTimes::Blame(const Node& node, double ns, const OpSeconds& op_seconds,
                       Blames& blames) {
  const double passed_ns = ns * SharePassedOn(node, op_seconds);
  blames.emplace_back(&node, ns - passed_ns);
  double all = 0;
  for (const Node* input : node.inputs) all += input->asked_ns() + 1;
  for (const Node* input : node.inputs)
    Blame(*input, passed_ns * (input->asked_ns() + 1) / all, op_seconds,
          blames);
}

std::optional<SlowPath> StageTimes::Finish(const OpSeconds& op_seconds) const {
  Blames blames;
  double waited_ns = 0;
  for (const auto& [key, root] : nodes_) {
    if (root.consumer != nullptr) continue;
    for (const Node* end : root.inputs) {
      // A strategy's prefetching to each device ends in a generator that only
      // waits for the script's pipeline.
      const bool is_relay = end->stage.type == "Prefetch" &&
                            root.inputs.size() > 1 && end->inputs.size() == 1 &&
                            end->inputs.front()->stage.type == "Generator";
      if (is_relay) continue;
      waited_ns += end->asked_ns();
      Blame(*end, end->asked_ns(), op_seconds, blames);
    }
  }
  if (waited_ns <= 0) return std::nullopt;
  const auto [slow, ns] =
      std::ranges::max(blames, {}, &Blames::value_type::second);
  SlowPath path = PathThrough(*slow);
  path.share = ns / waited_ns;
  return path;
}

}  // namespace tfprof::analysis
