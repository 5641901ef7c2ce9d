#include "trace/read/journal/host_index.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "base/status_macros.h"
#include "trace/model/plausible.h"
#include "trace/read/journal/stored_steps.h"
#include "trace/read/journal/window_journal.h"
#include "trace/read/journal/xla_queue.h"

namespace tfprof::trace {
namespace {

void Add(const wire::Losses& more, wire::Losses& sum) {
  sum.set_ring_full(sum.ring_full() + more.ring_full());
  sum.set_unpaired(sum.unpaired() + more.unpaired());
  sum.set_gpu_dropped(sum.gpu_dropped() + more.gpu_dropped());
  sum.set_gpu_unmeasured(sum.gpu_unmeasured() + more.gpu_unmeasured());
  sum.set_gpu_unreadable(sum.gpu_unreadable() + more.gpu_unreadable());
}

void Add(const wire::Batch& batch, std::size_t journal, std::uint64_t offset,
         RankIndex& rank) {
  rank.framework = batch.framework();
  rank.capture_path = batch.capture_path();
  rank.step_source = batch.step_source();
  rank.world_size = batch.world_size();
  if (!batch.layer_scopes().empty()) rank.layer_scopes = batch.layer_scopes();
  NumberRange marked_steps;
  for (const wire::Step& each : batch.steps()) {
    if (each.count() > 0) {
      marked_steps.Add(each.first());
      // A rank that has steps must have a start, whatever its batches state.
      rank.earliest_wall_ns =
          std::min(rank.earliest_wall_ns, FromWire(each).start_ns);
    } else if (rank.whole_window) {
      rank.whole_window->end_ns =
          std::max(rank.whole_window->end_ns, FromWire(each).end_ns);
    } else {
      rank.whole_window = FromWire(each);
    }
  }
  NumberRange moved_steps;
  for (const auto& [first, end_ns] : batch.later_step_ends())
    moved_steps.Add(first);
  for (const wire::Aside& aside : batch.asides()) {
    rank.asides.push_back(
        {static_cast<AsideKind>(aside.kind()),
         {PlausibleWallNs(aside.start_ns()), PlausibleWallNs(aside.end_ns())}});
  }
  for (const std::int64_t wall_ns : batch.running_ns())
    rank.thread_samples.push_back({PlausibleWallNs(wall_ns), true});
  for (const std::int64_t wall_ns : batch.blocked_ns())
    rank.thread_samples.push_back({PlausibleWallNs(wall_ns), false});
  for (const wire::UsageSample& sample : batch.usage()) {
    wire::UsageSample& added = rank.usage.emplace_back(sample);
    added.set_wall_ns(PlausibleWallNs(sample.wall_ns()));
    if (!sample.values().empty()) continue;
    for (const std::uint64_t released :
         {sample.cpu_ns(), sample.resident_bytes(), sample.read_bytes(),
          sample.written_bytes(), sample.received_bytes(), sample.sent_bytes()})
      added.add_values(released);
  }
  for (const wire::HloModule& module : batch.hlo_modules())
    rank.hlo_modules.try_emplace(module.program_id(), module);
  for (const wire::ClockPair& pair : batch.clock_pairs()) {
    rank.clock_pairs.push_back({PlausibleWallNs(pair.wall_ns()),
                                PlausibleSpanNs(pair.raw_ns()),
                                PlausibleSpanNs(pair.error_ns())});
  }
  for (const wire::Track& track : batch.tracks()) {
    if (track.has_stream()) {
      rank.streams.emplace(track.stream().gpu_ordinal(), track.stream().id());
      continue;
    }
    std::string& name = rank.track_names[track.key()];
    if (name.empty()) name = track.name();
  }
  for (const wire::Thread& thread : batch.threads())
    rank.threads[thread.id()] = thread;
  for (const wire::Gpu& gpu : batch.gpus()) {
    // A framework's trace knows less of a GPU than its driver does.
    wire::Gpu& known = rank.gpus[gpu.ordinal()];
    if (known.uuid().empty() || !gpu.uuid().empty()) known = gpu;
  }
  if (batch.earliest_ns() != 0) {
    rank.earliest_wall_ns =
        std::min(rank.earliest_wall_ns, PlausibleWallNs(batch.earliest_ns()));
  }
  rank.batches.push_back(
      {journal, offset, batch.earliest_ns(), batch.latest_ns(),
       batch.clock_pairs().empty() ? batch.earliest_ns()
                                   : batch.clock_pairs().rbegin()->wall_ns(),
       batch.correlations().first(), batch.correlations().last(),
       batch.event_count(), batch.losses(), batch.first_sample_ns(),
       marked_steps, moved_steps});
  rank.produced += EventsBehind(batch);
  rank.wall_clock_jumps_ns.insert(rank.wall_clock_jumps_ns.end(),
                                  batch.wall_clock_jumps_ns().begin(),
                                  batch.wall_clock_jumps_ns().end());
  rank.gaps.insert(batch.gaps().begin(), batch.gaps().end());
  rank.closed = rank.closed || batch.closes_window();
}

// An aside can have begun before the window, or before the one ahead of it was
// known to have ended.
void PutAsidesInOrder(RankIndex& rank) {
  std::ranges::sort(rank.asides, {},
                    [](const Aside& aside) { return aside.host.start_ns; });
  std::int64_t from_ns =
      rank.steps.empty() ? INT64_MAX : rank.steps.front().start_ns;
  for (Aside& aside : rank.asides) {
    aside.host.start_ns = std::max(aside.host.start_ns, from_ns);
    aside.time = aside.host;
    from_ns = std::max(from_ns, aside.host.end_ns);
  }
  std::erase_if(rank.asides, [](const Aside& aside) {
    return aside.host.end_ns <= aside.host.start_ns;
  });
}

void CopyCoveredSamples(const RankIndex& whole, RankIndex& rank) {
  const auto copy = [&](const auto& all, auto& covered, const auto& time_of) {
    covered.clear();
    std::ranges::copy_if(
        all, std::back_inserter(covered),
        [&](std::int64_t wall_ns) { return rank.Covers(wall_ns); }, time_of);
  };
  copy(whole.usage, rank.usage,
       [](const wire::UsageSample& sample) { return sample.wall_ns(); });
  copy(whole.thread_samples, rank.thread_samples, &ThreadSample::time_ns);
  copy(whole.asides, rank.asides,
       [](const Aside& aside) { return aside.host.start_ns; });
}

// GPU work goes with its launch, so the part needs all that is known about the
// correlation ids that occur in its time.
void CopyNeededBatches(const RankIndex& whole, RankIndex& rank) {
  const auto overlaps = [&](const BatchEntry& batch) {
    return batch.latest_ns == 0 || rank.Covers(batch.sent_ns) ||
           (batch.first_sample_ns != 0 && rank.Covers(batch.first_sample_ns)) ||
           (batch.latest_ns >= rank.from_ns &&
            batch.earliest_ns < rank.until_ns);
  };
  std::uint64_t first = UINT64_MAX;
  std::uint64_t last = 0;
  for (const BatchEntry& batch : whole.batches) {
    if (!overlaps(batch) || batch.last_correlation == 0) continue;
    first = std::min(first, batch.first_correlation);
    last = std::max(last, batch.last_correlation);
  }
  rank.batches.clear();
  std::ranges::copy_if(whole.batches, std::back_inserter(rank.batches),
                       [&](const BatchEntry& batch) {
                         return overlaps(batch) ||
                                (batch.last_correlation >= first &&
                                 batch.first_correlation <= last);
                       });
}

// Narrows the steps and the time. Returns false if nothing is left. A rank
// without steps is in the first part.
bool NarrowRank(std::uint64_t first, std::uint64_t last, RankIndex& rank) {
  if (rank.steps.empty()) return first == 0;
  const auto begin = std::partition_point(
      rank.steps.begin(), rank.steps.end(),
      [&](const auto& step) { return step.first < first; });
  const auto end = std::partition_point(
      begin, rank.steps.end(),
      [&](const auto& step) { return step.first <= last; });
  if (begin == end) return false;
  if (begin != rank.steps.begin())
    rank.earliest_wall_ns = rank.from_ns = begin->start_ns;
  if (end != rank.steps.end()) {
    rank.until_ns = end->start_ns;
    rank.closed = true;
  }
  rank.steps = {begin, end};
  return true;
}

void MarkWholeWindow(RankIndex& rank) {
  // A process that was killed has not said when it ended.
  ring::StepBody step = rank.whole_window.value_or(
      ring::StepBody{.start_ns = rank.clock_pairs.front().wall_ns,
                     .end_ns = rank.clock_pairs.back().wall_ns});
  step.first = 1;
  rank.steps = {step};
  rank.earliest_wall_ns = std::min(rank.earliest_wall_ns, step.start_ns);
}

// What was kept for a look-back starts and ends anywhere. An unfinished step at
// its end stays, as that is where a rank has crashed or hangs.
void CutToSteps(const wire::StepRange& steps, HostIndex& host) {
  for (auto entry = host.ranks.begin(); entry != host.ranks.end();) {
    RankIndex& rank = entry->second;
    // A rank whose queue was behind has earlier steps in place of the last.
    std::uint64_t from = steps.first();
    if (rank.gaps.contains(kQueueWasBehind) && !rank.steps.empty()) {
      const ring::StepBody& last = rank.steps.back();
      from -= std::min(from, steps.last() + 1 - last.first - last.count);
    }
    // An execution of several steps is taken whole.
    const auto first =
        std::ranges::find_if(rank.steps, [&](const ring::StepBody& step) {
          return step.first + step.count > from;
        });
    if (first == rank.steps.end() ||
        !NarrowRank(first->first, steps.last(), rank)) {
      entry = host.ranks.erase(entry);
      continue;
    }
    ++entry;
    rank.earliest_wall_ns = rank.from_ns = rank.steps.front().start_ns;
    const RankIndex whole = rank;
    CopyCoveredSamples(whole, rank);
    CopyNeededBatches(whole, rank);
    // A batch's losses count even if the batch reaches beyond the steps.
    for (BatchEntry& batch : rank.batches)
      batch.sent_ns =
          std::max(rank.from_ns, std::min(batch.sent_ns, rank.until_ns - 1));
    rank.produced = rank.Events() + rank.steps.size();
  }
}

using BatchVisitor = std::function<void(const wire::Batch&, std::size_t journal,
                                        std::uint64_t offset)>;

absl::Status VisitAsStored(HostIndex& host, const BatchVisitor& visit) {
  for (std::size_t i = 0; i < host.journals.size(); ++i) {
    TFPROF_RETURN_IF_ERROR(ReadJournal<wire::JournalRecord>(
        host.journals[i],
        [&](const wire::JournalRecord& record, const JournalReader& reader) {
          if (record.has_host()) host.name = record.host();
          if (record.has_batch())
            visit(record.batch(), i, reader.record_offset());
          return absl::OkStatus();
        }));
  }
  return absl::OkStatus();
}

// A task's batches can alternate between journals.
absl::Status VisitAsSent(HostIndex& host, const BatchVisitor& visit) {
  if (host.journals.size() == 1) return VisitAsStored(host, visit);
  std::vector<
      std::tuple<std::uint32_t, std::uint64_t, std::size_t, std::uint64_t>>
      places;
  TFPROF_RETURN_IF_ERROR(VisitAsStored(
      host, [&](const wire::Batch& batch, auto journal, auto offset) {
        places.emplace_back(batch.task(), batch.sequence(), journal, offset);
      }));
  std::sort(places.begin(), places.end());
  BatchReader reader(host);
  for (const auto& [task, sequence, journal, offset] : places) {
    TFPROF_RETURN_IF_ERROR(reader.Read(journal, offset));
    visit(reader.batch(), journal, offset);
  }
  return absl::OkStatus();
}

// Visits each of the window's batches once.
absl::Status VisitWindow(HostIndex& host, const wire::WindowInfo& window,
                         const BatchVisitor& visit) {
  // An aggregator that was killed may have stored what it never acknowledged.
  absl::flat_hash_set<std::pair<std::uint32_t, std::uint64_t>> seen;
  return VisitAsSent(host, [&](const wire::Batch& batch, auto journal,
                               auto offset) {
    const auto last = window.last_reports().find(batch.task());
    if (last != window.last_reports().end() && batch.sequence() > last->second)
      return;
    if (batch.sequence() == 0 ||
        seen.emplace(batch.task(), batch.sequence()).second)
      visit(batch, journal, offset);
  });
}

// Leaves the rank with all its steps if they differ from the journal's, or will
// be cut, and otherwise with none.
absl::Status PutInOrder(const HostIndex& host, XlaQueue queue,
                        const wire::WindowInfo& window, RankIndex& rank) {
  const bool is_look_back = window.is_look_back();
  const bool is_moved = rank.streams.empty() && queue.has_work();
  const bool keeps_steps = is_moved || is_look_back;
  if (keeps_steps || !rank.asides.empty()) {
    TFPROF_ASSIGN_OR_RETURN(
        rank.steps,
        ReadStepsAround(host, rank, {0, keeps_steps ? UINT64_MAX : 0}));
  }
  PutAsidesInOrder(rank);
  if (is_moved) {
    const auto last_step = [&]() -> std::uint64_t {
      if (rank.steps.empty()) return 0;
      return std::min<std::uint64_t>(
          rank.steps.back().first + rank.steps.back().count - 1,
          window.steps().last());
    };
    const std::uint64_t last_queued = last_step();
    std::move(queue).Move(rank.steps, rank.asides, is_look_back);
    if (last_step() < last_queued) rank.gaps.insert(kQueueWasBehind);
    const auto has_length = [](const ring::StepBody& step) {
      return step.end_ns > step.start_ns;
    };
    if (is_look_back && last_queued > 0 &&
        std::ranges::none_of(rank.steps, has_length))
      rank.gaps.insert(kNoStepWasDone);
  }
  if (!keeps_steps) rank.steps = std::vector<ring::StepBody>();
  std::ranges::sort(rank.thread_samples, {}, &ThreadSample::time_ns);
  std::ranges::sort(rank.clock_pairs, {}, &ClockPair::raw_ns);
  return absl::OkStatus();
}

}  // namespace

absl::Status BatchReader::Read(std::size_t journal, std::uint64_t offset) {
  const Path& path = host_.journals[journal];
  if (!reader_ || journal != journal_) {
    TFPROF_ASSIGN_OR_RETURN(reader_, JournalReader::Open(path));
    journal_ = journal;
  }
  reader_->Seek(offset);
  TFPROF_ASSIGN_OR_RETURN(const bool found, reader_->Next(record_));
  return found ? absl::OkStatus()
               : absl::DataLossError(path.string() + " has changed");
}

std::uint64_t RankIndex::Events() const {
  std::uint64_t events = 0;
  for (const BatchEntry& batch : batches) {
    if (Covers(batch.sent_ns)) events += batch.event_count;
  }
  return events;
}

wire::Losses RankIndex::Lost() const {
  wire::Losses lost;
  for (const BatchEntry& batch : batches) {
    if (Covers(batch.sent_ns)) Add(batch.losses, lost);
  }
  return lost;
}

bool HostIndex::HasSteps() const {
  return std::any_of(ranks.begin(), ranks.end(), [](const auto& rank) {
    return !rank.second.steps.empty();
  });
}

absl::StatusOr<HostCatalog> HostCatalog::Read(const std::vector<Path>& journals,
                                              const wire::WindowInfo& window) {
  HostCatalog catalog;
  HostIndex& host = catalog.whole_;
  host.journals = journals;
  std::map<std::uint32_t, XlaQueue> queues;
  std::map<std::uint32_t, StepNumbers> numbers;
  TFPROF_RETURN_IF_ERROR(VisitWindow(
      host, window, [&](const wire::Batch& batch, auto journal, auto offset) {
        RankIndex& rank = host.ranks[batch.rank()];
        rank.task = batch.task();
        Add(batch, journal, offset, rank);
        // A GPU's work is linked later, by its launches.
        if (rank.streams.empty()) queues[batch.rank()].Add(batch);
        if (window.is_look_back()) return;
        catalog.file_bytes_ += batch.file_bytes();
        StepNumbers& own = numbers[batch.rank()];
        for (const wire::Step& step : batch.steps()) {
          if (step.count() > 0) own.Add(step.first());
        }
      }));
  // A window starts with a pair, so without one there is nothing to place.
  std::erase_if(host.ranks, [](const auto& rank) {
    return rank.second.clock_pairs.empty();
  });
  for (auto& [number, rank] : host.ranks) {
    TFPROF_RETURN_IF_ERROR(
        PutInOrder(host, std::move(queues[number]), window, rank));
  }
  if (window.is_look_back()) CutToSteps(window.steps(), host);
  for (auto& [number, rank] : host.ranks) {
    for (const auto& [key, word] : numbers[number].words())
      catalog.step_numbers_.AddWord(key, word);
    for (const ring::StepBody& step : rank.steps)
      catalog.step_numbers_.Add(step.first);
    if (!rank.steps.empty())
      catalog.changed_steps_[number] = std::exchange(rank.steps, {});
  }
  return catalog;
}

std::size_t HostCatalog::MemoryBytes() const {
  constexpr std::size_t kBytesPerEntry = 256;
  std::size_t bytes = 0;
  for (const auto& [number, rank] : whole_.ranks) {
    bytes += sizeof rank + rank.layer_scopes.size() +
             sizeof(ClockPair) * (rank.clock_pairs.size() + rank.asides.size() +
                                  rank.thread_samples.size()) +
             kBytesPerEntry * (rank.batches.size() + rank.usage.size() +
                               rank.threads.size() + rank.track_names.size());
  }
  for (const auto& [number, steps] : changed_steps_)
    bytes += sizeof(ring::StepBody) * steps.size();
  return bytes;
}

absl::StatusOr<HostIndex> HostCatalog::IndexOf(const WindowPart& part) const {
  TFPROF_ASSIGN_OR_RETURN(HostIndex host, Load(part, part.last_step));
  for (auto& [number, rank] : host.ranks) {
    CopyCoveredSamples(whole_.ranks.at(number), rank);
    CopyNeededBatches(whole_.ranks.at(number), rank);
  }
  return host;
}

absl::StatusOr<HostIndex> HostCatalog::Load(const WindowPart& part,
                                            std::uint64_t last_needed) const {
  HostIndex host{whole_.journals, whole_.name};
  for (const auto& [number, whole] : whole_.ranks) {
    RankIndex rank{static_cast<const RankTraits&>(whole)};
    if (part.marks_whole_window) {
      MarkWholeWindow(rank);
    } else {
      TFPROF_ASSIGN_OR_RETURN(
          rank.steps, StepsAround(number, {part.first_step, last_needed}));
    }
    if (NarrowRank(part.first_step, part.last_step, rank))
      host.ranks.emplace(number, std::move(rank));
  }
  return host;
}

absl::StatusOr<std::vector<ring::StepBody>> HostCatalog::StepsAround(
    std::uint32_t rank, NumberRange numbers) const {
  const auto changed = changed_steps_.find(rank);
  if (changed == changed_steps_.end())
    return ReadStepsAround(whole_, whole_.ranks.at(rank), numbers);
  const std::vector<ring::StepBody>& steps = changed->second;
  const auto begin = std::ranges::lower_bound(steps, numbers.first, {},
                                              &ring::StepBody::first);
  const auto end =
      std::ranges::upper_bound(steps, numbers.last, {}, &ring::StepBody::first);
  return std::vector(begin == steps.begin() ? begin : begin - 1,
                     end == steps.end() ? end : end + 1);
}

}  // namespace tfprof::trace
