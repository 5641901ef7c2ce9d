#include "analysis/causes/script_pipelines.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace tfprof::analysis {
namespace {

constexpr std::size_t kMostPipelines = 16;
constexpr std::size_t kMostScriptStages = 64;
constexpr std::size_t kMostOps = 1 << 14;

// Gives a Python class and the iterator that runs it the same word.
std::string PlainKind(absl::string_view type) {
  if (absl::StrContains(type, "Cache")) return "Cache";
  return absl::StrReplaceAll(type, {{"_", ""},
                                    {"Dataset", ""},
                                    {"Parallel", ""},
                                    {"Legacy", ""},
                                    {"Forever", ""},
                                    {"Finite", ""},
                                    {"V1", ""},
                                    {"V2", ""},
                                    {"V3", ""},
                                    {"V4", ""}});
}

}  // namespace

void ScriptPipelines::AddStage(const Note& note) {
  const std::uint32_t number = note.Count("pipeline");
  if (pipelines_.size() == kMostPipelines && !pipelines_.contains(number))
    return;
  Pipeline& pipeline = pipelines_[number];
  const std::uint32_t index = note.Count("stage");
  if (pipeline.size() == kMostScriptStages || pipeline.contains(index)) return;
  Stage& stage =
      pipeline[index] = {.kind = PlainKind(note.Text("kind")),
                         .name = note.Text("name"),
                         .is_parallel = note.Count("is_parallel") > 0,
                         .made_at = note.Place("made_"),
                         .function = note.Text("calls"),
                         .definition = note.Place()};
  // A consumer comes before its inputs, which rules out a circle.
  if (note.Has("feeds") && note.Count("feeds") < index)
    stage.feeds = note.Count("feeds");
  const std::string ops = note.Text("ops");
  for (const absl::string_view row : absl::StrSplit(ops, '\n')) {
    const std::vector<std::string> columns = absl::StrSplit(row, '\t');
    std::uint32_t line = 0;
    if (columns.size() != 4 || !absl::SimpleAtoi(columns[2], &line)) continue;
    digest::Place& place = stage.ops[columns[0]];
    place.set_file(columns[1]);
    place.set_line(line);
    place.set_function(columns[3]);
    if (op_seconds_.size() < kMostOps) op_seconds_.try_emplace(columns[0]);
  }
}

void ScriptPipelines::AddOp(const trace::Event& op, bool is_on_input_thread) {
  if (is_on_input_thread && op_seconds_.size() < kMostOps) {
    op_seconds_[op.name] += op.time.seconds();
  } else if (const auto known = op_seconds_.find(op.name);
             known != op_seconds_.end()) {
    known->second += op.time.seconds();
  }
}

double ScriptPipelines::SecondsOf(const std::string& op) const {
  const auto found = op_seconds_.find(op);
  return found != op_seconds_.end() ? found->second : 0;
}

double ScriptPipelines::SecondsOf(const Stage& stage) const {
  double seconds = 0;
  for (const auto& [op, place] : stage.ops) seconds += SecondsOf(op);
  return seconds;
}

std::vector<ScriptPipelines::Part> ScriptPipelines::PartsOf(
    const SlowPath& path) {
  std::vector<Part> parts;
  for (std::size_t i = 0; i < path.stages.size(); ++i) {
    const RunningStage& stage = path.stages[i];
    // A fused stage has a name such as "fused(decode,fused(crop,flip))".
    auto count =
        static_cast<std::size_t>(absl::StartsWith(stage.name, "fused(")
                                     ? std::ranges::count(stage.name, ',') + 1
                                     : 1);
    std::string kind = PlainKind(stage.type);
    if (kind == "MapAndBatch" || kind == "ShuffleAndRepeat") {
      parts.push_back({kind == "MapAndBatch" ? "Batch" : "Repeat", i});
      kind.resize(kind.find("And"));
      count = std::max<std::size_t>(count - 1, 1);
    }
    parts.insert(parts.end(), std::min(count, kMostScriptStages), {kind, i});
  }
  return parts;
}

// Finds the heaviest common subsequence.
ScriptPipelines::Match ScriptPipelines::Align(const SlowPath& path,
                                              const std::vector<Part>& parts,
                                              const Chain& chain) {
  const auto weight = [&](const Part& part, const Stage& stage) {
    if (part.kind != stage.kind) return -1.0;
    const bool is_named =
        !stage.name.empty() &&
        absl::StrContains(path.stages[part.running].name, stage.name);
    // A map that only passes its elements on is dropped.
    return 1.0 + (is_named ? 2 : 0) + (stage.ops.empty() ? 0 : 0.1);
  };
  std::vector scores(parts.size() + 1, std::vector<double>(chain.size() + 1));
  for (std::size_t i = parts.size(); i-- > 0;) {
    for (std::size_t j = chain.size(); j-- > 0;) {
      scores[i][j] =
          std::max({scores[i + 1][j], scores[i][j + 1],
                    scores[i + 1][j + 1] + weight(parts[i], *chain[j])});
    }
  }
  Match match{.score = scores[0][0], .stages = Chain(parts.size())};
  for (std::size_t i = 0, j = 0; i < parts.size() && j < chain.size();) {
    const double both = weight(parts[i], *chain[j]);
    if (both > 0 && scores[i + 1][j + 1] + both >= scores[i][j]) {
      match.stages[i++] = chain[j++];
    } else {
      ++(scores[i + 1][j] >= scores[i][j + 1] ? i : j);
    }
  }
  return match;
}

ScriptPipelines::Match ScriptPipelines::BestMatch(
    const SlowPath& path, const std::vector<Part>& parts) const {
  Match best{.stages = Chain(parts.size())};
  std::vector<std::uint32_t> turns;
  for (const RunningStage& stage : path.stages) {
    if (stage.input > 0) turns.push_back(stage.input);
  }
  for (const auto& [number, pipeline] : pipelines_) {
    struct Way {
      Chain chain;
      // The inputs that it takes, where that is not the first.
      std::vector<std::uint32_t> turns;
      std::uint32_t inputs = 0;
    };
    std::map<std::uint32_t, Way> ways;
    for (const auto& [index, stage] : pipeline) {
      Way way;
      if (stage.feeds && ways.contains(*stage.feeds)) {
        way = ways[*stage.feeds];
        ++ways[*stage.feeds].inputs;
        if (const std::uint32_t input = std::exchange(way.inputs, 0))
          way.turns.push_back(input);
      }
      way.chain.push_back(&stage);
      ways[index] = std::move(way);
    }
    for (const auto& [index, way] : ways) {
      if (way.inputs > 0) continue;
      Match match = Align(path, parts, way.chain);
      if (match.score > 0 && way.turns == turns) match.score += 0.5;
      match.pipeline = &pipeline;
      if (match.score > best.score) best = std::move(match);
    }
  }
  return best;
}

void ScriptPipelines::AddLines(const Stage& stage,
                               digest::SlowStage& slow) const {
  slow.set_name(stage.name);
  *slow.mutable_made_at() = stage.made_at;
  *slow.mutable_definition() = stage.definition;
  if (!stage.definition.file().empty()) slow.set_function(stage.function);
  slow.set_asks_for_parallel_calls(stage.is_parallel);
  const double all_seconds = SecondsOf(stage);
  for (const auto& [op, place] : stage.ops) {
    if (SecondsOf(op) <= all_seconds / 2) continue;
    slow.set_op(op.substr(op.rfind(':') + 1));
    *slow.mutable_op_place() = place;
  }
}

double ScriptPipelines::OpSeconds(const SlowPath& path) const {
  const std::vector<Part> parts = PartsOf(path);
  const Match match = BestMatch(path, parts);
  double seconds = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].running == path.slow && match.stages[i] != nullptr)
      seconds += SecondsOf(*match.stages[i]);
  }
  return seconds;
}

digest::SlowStage ScriptPipelines::Describe(const SlowPath& path) const {
  const std::vector<Part> parts = PartsOf(path);
  const Match match = BestMatch(path, parts);
  digest::SlowStage slow;
  slow.set_share(path.share);
  // If TensorFlow has added the stage, the nearest of the script's toward the
  // pipeline's end gives the line. Of fused stages, the busiest is taken.
  std::optional<std::size_t> chosen;
  for (std::size_t i = 0; i < parts.size() && parts[i].running <= path.slow;
       ++i) {
    if (parts[i].running == path.slow) slow.set_kind(parts[i].kind);
    if (match.stages[i] == nullptr) continue;
    if (!chosen || parts[*chosen].running < parts[i].running ||
        SecondsOf(*match.stages[i]) >= SecondsOf(*match.stages[*chosen]))
      chosen = i;
  }
  if (chosen && parts[*chosen].running == path.slow) {
    slow.set_kind(parts[*chosen].kind);
    AddLines(*match.stages[*chosen], slow);
  } else if (chosen) {
    *slow.mutable_made_at() = match.stages[*chosen]->made_at;
  }
  const RunningStage* runner = &path.stages[path.slow];
  for (std::size_t i = path.slow; i > 0 && runner->parallelism == 0; --i) {
    if (!path.stages[i].is_inner ||
        !absl::StrContains(path.stages[i - 1].type, "Interleave"))
      continue;
    runner = &path.stages[i - 1];
    slow.set_is_interleaved(true);
  }
  // Early releases do not record the number.
  if (absl::StrContains(runner->type, "Parallel"))
    slow.set_asks_for_parallel_calls(true);
  slow.set_parallelism(runner->parallelism);
  slow.set_is_autotuned(runner->is_autotuned);
  slow.set_pool_threads(path.stages.front().pool_threads);
  const auto has = [&](const char* kind) {
    return std::ranges::count(parts, kind, &Part::kind) > 0 ||
           (match.pipeline != nullptr &&
            std::ranges::any_of(*match.pipeline, [&](const auto& each) {
              return each.second.kind == kind;
            }));
  };
  slow.set_has_prefetch(has("Prefetch"));
  slow.set_has_cache(has("Cache"));
  // Keras 2 and 3 both take their batches with a function of this name.
  slow.set_reads_arrays(
      match.pipeline != nullptr &&
      std::ranges::any_of(*match.pipeline, [](const auto& each) {
        return each.second.function == "grab_batch" &&
               each.second.definition.file().empty();
      }));
  return slow;
}

}  // namespace tfprof::analysis
