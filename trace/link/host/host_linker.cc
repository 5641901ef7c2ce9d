#include "trace/link/host/host_linker.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/status_macros.h"
#include "proto/layouts/gpu_outcomes.h"
#include "trace/link/host/gpu_counters.h"
#include "trace/link/host/gpu_linker.h"
#include "trace/link/host/linked_prefix.h"
#include "trace/model/plausible.h"
#include "trace/read/counters/counters.h"
#include "trace/read/journal/event_block.h"
#include "trace/samples/python_samples.h"

namespace tfprof::trace {
namespace {

class JournalLinker : public HostLinker {
 public:
  JournalLinker(const HostIndex& host, const HostTracks& tracks,
                LinkOptions& options, TraceWriter& writer)
      : host_(host),
        tracks_(tracks),
        options_(options),
        writer_(writer),
        gpus_(options_.scratch_folder, options_.limits.sort_memory_bytes) {}

  absl::Status LinkAhead(const std::function<bool()>& goes_on) override {
    for (const auto& [number, steps] : SettledSteps(host_)) {
      LinkedPrefix& linked = linked_[number];
      TFPROF_RETURN_IF_ERROR(AddMarks(number, host_.ranks.at(number),
                                      std::max(steps, linked.steps)));
    }
    BatchReader reader(host_);
    for (auto& [number, linked] : linked_) {
      const RankIndex& rank = host_.ranks.at(number);
      for (; linked.steps > 0 && linked.batches < rank.batches.size() &&
             goes_on();
           ++linked.batches) {
        TFPROF_ASSIGN_OR_RETURN(
            const Block block, ReadBlock(reader, rank.batches[linked.batches]));
        if (!reader.is_whole() ||
            (block == Block::kRead && !IsWithinMarks(number)))
          break;
        TFPROF_RETURN_IF_ERROR(AddBatch(reader.batch(), block, true));
      }
    }
    return absl::OkStatus();
  }

  bool HoldsFor(const HostIndex& later, const HostTracks& tracks,
                const LinkOptions& options) const override {
    return over_limit_ == 0 && tracks.Matches(tracks_) &&
           Continues(later, host_, linked_) &&
           std::ranges::all_of(linked_, [&](const auto& entry) {
             const auto& [number, linked] = entry;
             return options.time_maps.at(number).AgreesUntil(
                 options_.time_maps.at(number),
                 linked.EndNs(host_.ranks.at(number)));
           });
  }

  absl::StatusOr<LinkedHost> Finish(Progress& progress) override {
    // Marks come first, so that they always fit.
    for (const auto& [number, rank] : host_.ranks) {
      TFPROF_RETURN_IF_ERROR(AddMarks(number, rank, rank.steps.size()));
      TFPROF_RETURN_IF_ERROR(AddCounters(number, rank));
    }
    pending_bytes_ += GpuCounterBytes(host_);
    BatchReader reader(host_);
    for (const auto& [number, rank] : host_.ranks) {
      for (const BatchEntry& entry :
           std::span(rank.batches).subspan(linked_[number].batches)) {
        ++progress;
        TFPROF_ASSIGN_OR_RETURN(const Block block, ReadBlock(reader, entry));
        TFPROF_RETURN_IF_ERROR(
            AddBatch(reader.batch(), block, rank.Covers(entry.sent_ns)));
      }
      packed_samples_[number] = samples_[number].Pack();
      samples_.erase(number);
      pending_bytes_ += packed_samples_[number].size();
    }
    if (const std::uint64_t limit = options_.limits.event_bytes;
        over_limit_ > 0 && options_.limits.is_all_or_nothing) {
      result_.contents.set_file_bytes(
          limit + limit / std::max<std::uint64_t>(taken_, 1) * over_limit_);
      result_.contents.set_is_too_large(true);
      return std::move(result_);
    }
    TFPROF_RETURN_IF_ERROR(
        gpus_.Finish(steps_, writer_, result_.contents, progress));
    TFPROF_RETURN_IF_ERROR(AddGpuCounters(host_, tracks_, gpus_.has_work(),
                                          options_.time_maps, writer_));
    for (auto& [number, steps] : steps_) {
      NoteIfGpuIsUnseen(number);
      if (CountsOf(number).written() == 0) continue;
      RankOutline& outline = result_.outlines[number];
      outline = {number, CountsOf(number).written()};
      std::move(steps).Finish(spans_.try_emplace(number).first->second,
                              outline);
      outline.python_samples = std::move(packed_samples_[number]);
      for (const auto [wall_ns, is_running] :
           host_.ranks.at(number).thread_samples) {
        outline.thread_samples.push_back(
            {PlausibleFileNs(options_.time_maps.at(number).Convert(wall_ns)),
             is_running});
      }
    }
    return std::move(result_);
  }

 private:
  enum class Block : std::uint8_t { kNone, kDamaged, kRead };

  struct Type {
    Kind kind;
    OpId scope;
  };

  // What the events of one batch share.
  struct Context {
    std::uint32_t rank;
    const RankIndex& index;
    TimeMap& clock;
    StepLinker& steps;
    wire::HostContents::Rank& counts;
    Span& all;
    std::vector<Type> types;
    std::vector<std::uint32_t> tracks;
  };

  static Span Convert(TimeMap& clock, Span wall) {
    const std::int64_t start_ns = PlausibleFileNs(clock.Convert(wall.start_ns));
    return {start_ns,
            std::max(PlausibleFileNs(clock.Convert(wall.end_ns)), start_ns)};
  }

  wire::HostContents::Rank& CountsOf(std::uint32_t rank) {
    return (*result_.contents.mutable_ranks())[rank];
  }

  void NoteIfGpuIsUnseen(std::uint32_t rank) {
    if (!host_.ranks.at(rank).gpus.contains(kUntracedGpu)) return;
    summary::GpuActivity& gpu = *CountsOf(rank).mutable_gpu();
    // Copies alone do not tell when it was busy.
    if (gpu.kernels() == 0) gpu.set_unseen(true);
  }

  // Adds those of the rank's first `count` steps that have no mark yet.
  absl::Status AddMarks(std::uint32_t number, const RankIndex& rank,
                        std::size_t count) {
    TimeMap& clock = options_.time_maps.at(number);
    std::vector<Aside> asides;
    asides.reserve(rank.asides.size());
    for (const Aside& aside : rank.asides)
      asides.push_back({aside.kind, Convert(clock, aside.host)});
    std::vector<Step> marks;
    for (const ring::StepBody& step :
         std::span(rank.steps)
             .first(count)
             .subspan(std::exchange(linked_[number].steps, count))) {
      Step mark = marks.emplace_back(
          Step{.number = step.first,
               .count = static_cast<std::uint32_t>(step.count),
               .host = Convert(clock, {step.start_ns, step.end_ns}),
               .spacing = step.spacing});
      // A mark must last as long as its step, and asides mostly come first.
      mark.host.start_ns += OverlapNs(mark.host, asides, &Aside::host);
      TFPROF_RETURN_IF_ERROR(
          writer_.AddMark(tracks_.OfThread(number, step.thread_id), mark));
    }
    CountsOf(number).set_written(CountsOf(number).written() + marks.size());
    steps_.try_emplace(number, std::vector<Step>())
        .first->second.Extend(marks, std::move(asides));
    return absl::OkStatus();
  }

  absl::Status AddCounters(std::uint32_t number, const RankIndex& rank) {
    for (const Curve& curve : CurvesOf(rank.usage)) {
      // Each rank has sampled the host's counters.
      if (curve.is_of_host && number != host_.ranks.begin()->first) continue;
      for (const auto& [wall_ns, value] : curve.points) {
        TFPROF_RETURN_IF_ERROR(writer_.AddCounter(
            curve.is_of_host ? std::nullopt : std::optional(number), curve.name,
            curve.unit,
            PlausibleFileNs(options_.time_maps.at(number).Convert(wall_ns)),
            value));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Block> ReadBlock(BatchReader& batches,
                                  const BatchEntry& entry) {
    TFPROF_RETURN_IF_ERROR(batches.Read(entry.journal, entry.offset));
    TFPROF_ASSIGN_OR_RETURN(const std::string payload, batches.ReadPayload());
    if (batches.batch().event_count() == 0 && payload.empty())
      return Block::kNone;
    return reader_.Start(batches.batch(), payload) ? Block::kRead
                                                   : Block::kDamaged;
  }

  // Whether no later step can have any of the latest block's events.
  bool IsWithinMarks(std::uint32_t rank) {
    return PlausibleFileNs(
               options_.time_maps.at(rank).Convert(reader_.LatestNs())) <
           steps_.at(rank).marks().back().host.end_ns;
  }

  // A loss has no time, so the one part of a window that `owns` the batch
  // counts it.
  absl::Status AddBatch(const wire::Batch& batch, Block block, bool owns) {
    if (block == Block::kNone) return absl::OkStatus();
    const std::uint32_t rank = batch.rank();
    Context context{rank,
                    host_.ranks.at(rank),
                    options_.time_maps.at(rank),
                    steps_.at(rank),
                    CountsOf(rank),
                    spans_.try_emplace(rank, Span::None()).first->second};
    if (block == Block::kDamaged) {
      if (owns)
        context.counts.set_damaged(context.counts.damaged() +
                                   std::max(batch.event_count(), 1U));
      return absl::OkStatus();
    }
    TFPROF_RETURN_IF_ERROR(
        gpus_.AddCorrelations(rank, reader_.block().correlations(), owns));
    AddSamples(context);
    writer_.StartBlock(rank, reader_.block());
    for (const wire::EventType& type : reader_.block().types()) {
      context.types.push_back(
          {KindOf(type.meaning().kind()),
           context.index.streams.empty() ? kNoOp : gpus_.ScopeOf(type)});
    }
    for (const wire::Track& track : batch.tracks())
      context.tracks.push_back(tracks_.Of(rank, track));
    for (BlockEvent event{}; reader_.Next(event);)
      TFPROF_RETURN_IF_ERROR(AddEvent(event, context));
    return absl::OkStatus();
  }

  void AddSamples(Context& context) {
    const auto place =
        [&](std::int64_t wall_ns) -> std::optional<std::int64_t> {
      if (!context.index.Covers(wall_ns) ||
          wall_ns < context.index.earliest_wall_ns)
        return std::nullopt;
      return PlausibleFileNs(context.clock.Convert(wall_ns));
    };
    for (const wire::PythonSamples& each : reader_.block().python_samples())
      samples_[context.rank].Append(each, place);
  }

  absl::Status AddEvent(const BlockEvent& event, Context& context) {
    const auto [kind, scope] = context.types[event.type];
    const Correlation correlation = {
        context.rank, HasCorrelation(kind)
                          ? static_cast<std::uint32_t>(event.values.front())
                          : 0};
    const bool is_covered = context.index.Covers(event.wall.start_ns);
    if (is_covered && writer_.bytes() + pending_bytes_ >=
                          options_.limits.event_bytes) [[unlikely]] {
      context.counts.set_over_limit(context.counts.over_limit() + 1);
      ++over_limit_;
      return absl::OkStatus();
    }
    // GPU work from another time may still have been launched in this one.
    if (!is_covered && !IsGpuWork(kind)) [[unlikely]] {
      if (kind != Kind::kGpuCall) return absl::OkStatus();
      return gpus_.joiner().AddOutsideCall(
          correlation, event.wall.start_ns < context.index.from_ns
                           ? Launch::Place::kEarlier
                           : Launch::Place::kOutside);
    }
    taken_ += is_covered ? 1 : 0;
    LinkedEvent linked{context.tracks[event.track], kind,
                       Convert(context.clock, event.wall)};
    context.all.Widen(linked.time);
    if (IsGpuWork(kind)) {
      // The writer adds this much at most, for a length and the op's names.
      constexpr std::size_t kAddedBytes = 40;
      const absl::string_view encoded = writer_.EncodeWork(
          linked.track, linked.time, {event.type, event.values});
      if (is_covered) pending_bytes_ += encoded.size() + kAddedBytes;
      const GraphKernel in_graph =
          IsKernel(kind)
              ? gpus_.graphs().Describe(
                    reader_.block().types(static_cast<int>(event.type)),
                    event.values, linked.time.start_ns,
                    tracks_.all()[linked.track].track.gpu.value_or(0))
              : GraphKernel();
      return gpus_.AddWork(correlation, linked, in_graph, encoded);
    }
    if (scope != kNoOp && kind == Kind::kLayer) {
      TFPROF_RETURN_IF_ERROR(
          gpus_.joiner().AddLayer(linked.track, linked.time, scope));
    } else if (scope != kNoOp) {
      TFPROF_RETURN_IF_ERROR(gpus_.joiner().AddScope(
          linked.track, linked.time, scope, kind == Kind::kLibraryRange));
    } else if (kind == Kind::kGpuCall) {
      context.counts.mutable_gpu()->set_calls(context.counts.gpu().calls() + 1);
      TFPROF_RETURN_IF_ERROR(gpus_.joiner().AddCall(linked.track, correlation,
                                                    linked.time.start_ns));
    }
    context.counts.set_written(context.counts.written() + 1);
    linked.step = context.steps.StepAt(linked.time.start_ns);
    return writer_.AddHostEvent(linked, {event.type, event.values});
  }

  const HostIndex& host_;
  const HostTracks& tracks_;
  LinkOptions& options_;
  TraceWriter& writer_;
  BlockReader reader_;
  GpuLinker gpus_;
  std::map<std::uint32_t, StepLinker> steps_;
  std::map<std::uint32_t, Span> spans_;  // Of all of a rank's events.
  std::map<std::uint32_t, LinkedPrefix> linked_;
  std::map<std::uint32_t, PythonSamples> samples_;  // Until they are packed.
  std::map<std::uint32_t, std::string> packed_samples_;
  LinkedHost result_;
  std::uint64_t taken_ = 0;
  std::uint64_t over_limit_ = 0;
  // What the samples and the GPU work that are held back will take in the
  // output.
  std::uint64_t pending_bytes_ = 0;
};

}  // namespace

std::unique_ptr<HostLinker> HostLinker::Of(const HostIndex& host,
                                           const HostTracks& tracks,
                                           LinkOptions& options,
                                           TraceWriter& writer) {
  return std::make_unique<JournalLinker>(host, tracks, options, writer);
}

}  // namespace tfprof::trace
