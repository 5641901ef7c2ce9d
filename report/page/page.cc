#include "report/page/page.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "analysis/digest/detail.h"
#include "analysis/summary/summary_json.h"
#include "analysis/wording/wording.h"
#include "report/page/flame_data.h"
#include "report/page/page_template.h"
#include "report/text/verdict_text.h"

namespace tfprof::report {
namespace {

using Json = nlohmann::json;

// Four digits are all that the page shows.
double Short(double value) {
  return std::strtod(absl::StrFormat("%.4g", value).c_str(), nullptr);
}

// The heat map's columns, by their first and last step.
using Columns = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

Columns ColumnsOf(const analysis::Profile& profile, std::size_t most) {
  Columns columns;
  if (!profile.has_steps) return columns;
  const std::size_t share = (profile.steps.size() + most - 1) / most;
  std::size_t index = 0;
  for (const auto& [number, step] : profile.steps) {
    if (index++ % share == 0) columns.emplace_back(number, number);
    columns.back().second = number;
  }
  return columns;
}

// Each column has its worst step, so that an outlier is never averaged away.
template <typename Get>
Json Cells(const analysis::Rank& rank, const Columns& columns, const Get& get) {
  Json cells = Json::array();
  auto step = rank.steps.begin();
  for (const auto& [first, last] : columns) {
    double worst = -1;
    for (; rank.has_marks && step != rank.steps.end() && step->number <= last;
         ++step)
      worst = std::max(worst, get(*step));
    cells.push_back(worst < 0 ? Json()
                              : Json(Short(std::round(worst * 1e6) / 1e3)));
  }
  return cells;
}

// Of a job with too many segments for the page, one rank in so many is drawn.
std::size_t TimelineStride(const analysis::Profile& profile) {
  constexpr std::size_t kMost = analysis::Detail::kSegmentsOfPage;
  std::size_t segments = 0;
  for (const analysis::Rank& rank : profile.ranks)
    segments += rank.timeline.size();
  // The page's rows hold a power of two of ranks, so each row gets one.
  return std::bit_ceil((segments + kMost - 1) / kMost);
}

class RankWriter {
 public:
  explicit RankWriter(const analysis::Run& run)
      : ranks_(run.profile.ranks),
        stride_(TimelineStride(run.profile)),
        detail_{ranks_.size() / stride_},
        columns_(
            ColumnsOf(run.profile, analysis::Detail{ranks_.size()}.columns)) {
    for (const analysis::Rank& rank : ranks_)
      origin_ns_ = std::min(origin_ns_, rank.steps.front().time.start_ns);
    for (const summary::Finding& finding : run.summary.findings()) {
      if (finding.has_rank()) blamed_.push_back(finding.rank());
    }
  }

  const Columns& columns() const { return columns_; }
  std::size_t stride() const { return stride_; }

  Json Write(const analysis::Rank& rank) const {
    const auto in = [&](analysis::Phase phase) {
      return Cells(rank, columns_, [&](const analysis::Step& step) {
        return rank.has_split() ? step.phases[phase] : -1;
      });
    };
    Json entry = {
        {"rank", rank.number},
        {"host", rank.host},
        {"step_ms",
         Cells(rank, columns_,
               [](const analysis::Step& step) { return step.seconds(); })},
        {"late_ms", Cells(rank, columns_,
                          [](const analysis::Step& step) {
                            return step.has_met_others ? step.late_seconds : -1;
                          })},
        {"input_ms", in(analysis::kInput)},
        {"compute_ms", in(analysis::kCompute)},
        {"communication_ms", in(analysis::kCommunication)},
        {"python_ms", in(analysis::kPython)},
        {"idle_ms", in(analysis::kIdle)},
        {"memory", Memory(rank)}};
    if (!IsInTimeline(rank)) return entry;
    entry.update({{"start_us", Micros(rank.steps.front().time.start_ns)},
                  {"segments", Segments(rank)},
                  {"marks", Marks(rank)},
                  {"collectives", Collectives(rank)}});
    return entry;
  }

  // Each stay on a rank has that rank, a start and an end. Of too many, the
  // longest are kept.
  Json CriticalPath(const std::vector<analysis::PathPoint>& points) const {
    constexpr std::size_t kMostStays = 20'000;
    std::vector<std::array<std::int64_t, 3>> stays;
    for (const auto [rank, time_ns] : points) {
      if (stays.empty() || stays.back()[0] != rank)
        stays.push_back({rank, Micros(time_ns)});
      stays.back()[2] = Micros(time_ns);
    }
    std::ranges::stable_sort(
        stays, {}, [](const auto& stay) { return stay[1] - stay[2]; });
    stays.resize(std::min(stays.size(), kMostStays));
    std::ranges::sort(stays, {}, [](const auto& stay) {
      return std::pair(stay[1], stay[2]);
    });
    return stays;
  }

 private:
  // The page shows a blamed rank among its neighbours.
  bool IsInTimeline(const analysis::Rank& rank) const {
    constexpr std::int64_t kNeighbours = 16;
    return static_cast<std::size_t>(&rank - ranks_.data()) % stride_ == 0 ||
           std::ranges::any_of(blamed_, [&](std::int64_t blamed) {
             return std::abs(blamed - rank.number) <= kNeighbours;
           });
  }

  std::int64_t Micros(std::int64_t time_ns) const {
    return (time_ns - origin_ns_) / 1000;
  }

  Json Segments(const analysis::Rank& rank) const {
    Json segments = Json::array();
    if (!rank.has_split()) return segments;
    std::int64_t start_us = Micros(rank.steps.front().time.start_ns);
    for (const analysis::Segment& segment : rank.timeline) {
      segments.insert(segments.end(), {Micros(segment.end_ns) - start_us,
                                       static_cast<int>(segment.phase)});
      start_us = Micros(segment.end_ns);
    }
    return segments;
  }

  Json Marks(const analysis::Rank& rank) const {
    Json marks = Json::array();
    const std::size_t stride =
        (rank.steps.size() + detail_.marks - 1) / detail_.marks;
    for (std::size_t i = 0; rank.has_marks && i < rank.steps.size();
         i += stride) {
      const analysis::Step& step = rank.steps[i];
      marks.push_back(
          {step.number, Micros(step.time.start_ns), Micros(step.time.end_ns)});
    }
    return marks;
  }

  // The longest, if not all fit.
  Json Collectives(const analysis::Rank& rank) const {
    // A receive that is posted early is drawn from where it is waited for.
    std::vector<std::array<std::int64_t, 3>> all;
    for (const analysis::Exchange& each : rank.dependencies.exchanges) {
      if (each.end_is_bound || each.end_is_unknown) continue;
      const bool is_message =
          trace::IsMessage(rank.dependencies.TypeOf(each).op);
      all.push_back(
          {Micros(is_message ? std::min(each.awaited_ns, each.ready_ns)
                             : each.time.start_ns),
           Micros(each.ready_ns), Micros(each.time.end_ns)});
    }
    const auto kept = all.begin() + static_cast<std::ptrdiff_t>(std::min(
                                        all.size(), 2 * detail_.marks));
    std::ranges::partial_sort(
        all, kept, {}, [](const auto& times) { return times[0] - times[2]; });
    all.erase(kept, all.end());
    return all;
  }

  Json Memory(const analysis::Rank& rank) const {
    constexpr std::size_t kMaxSeries = 4;
    Json memory = Json::array();
    for (const auto& [name, use] : rank.memory) {
      if (memory.size() == kMaxSeries) break;
      Json points = Json::array();
      for (const analysis::MemoryUse::Point& point : use.peaks)
        points.push_back(
            {Micros(point.time_ns), std::round(point.bytes / 1e4) / 100});
      memory.push_back({{"name", name}, {"points", std::move(points)}});
    }
    return memory;
  }

  const std::vector<analysis::Rank>& ranks_;
  const std::size_t stride_;
  const analysis::Detail detail_;
  const Columns columns_;
  std::vector<std::uint32_t> blamed_;
  std::int64_t origin_ns_ = INT64_MAX;
};

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// With no "<", no name can end the element that holds the data.
void AppendData(absl::string_view data, std::string& page) {
  absl::string_view escape;
  for (const absl::string_view piece : absl::StrSplit(data, '<'))
    absl::StrAppend(&page, std::exchange(escape, "\\u003c"), piece);
}

// What the page says in the same words and figures as the log.
Json VerdictOf(const summary::Summary& summary) {
  Json shares = Json::array();
  for (const summary::Finding& finding : summary.findings())
    shares.push_back(ShareLostTo(finding, summary));
  Json unchecked = Json::array();
  for (const std::string& sentence : UncheckedSentences(summary))
    unchecked.push_back(analysis::Capitalised(sentence));
  return {{"split", analysis::Capitalised(SplitText(summary))},
          {"shares", shares},
          {"unchecked", unchecked}};
}

// Without what would add much for each rank, and is not shown.
summary::Summary ShownOf(summary::Summary summary) {
  summary.mutable_analysis();
  for (summary::Rank& rank : *summary.mutable_ranks()) {
    rank.clear_lost_by_cause();
    if (!rank.gpu().unseen()) rank.clear_gpu();
  }
  return summary;
}

}  // namespace

std::string ReportPage(const analysis::Run& run, const std::string& run_name) {
  const RankWriter writer(run);
  constexpr absl::string_view kPlace = "{{data}}";
  const absl::string_view frame = kPageTemplate;
  std::string page(frame.substr(0, frame.find(kPlace)));
  // Room takes memory only once it is used, whereas growing would hold two
  // copies of a large job's page.
  page.reserve((std::size_t{8} << 20) + 2048 * run.profile.ranks.size());
  AppendData(absl::StrCat(R"({"run":)", Dump(run_name), R"(,"verdict":)",
                          Dump(VerdictOf(run.summary)), R"(,"columns":)",
                          Dump(writer.columns()), R"(,"timeline_stride":)",
                          writer.stride(), R"(,"critical_path":)",
                          Dump(writer.CriticalPath(run.critical_path)),
                          R"(,"flames":)", FlameData(run), R"(,"summary":)",
                          analysis::ToJson(ShownOf(run.summary), false),
                          R"(,"ranks":[)"),
             page);
  for (const analysis::Rank& rank : run.profile.ranks) {
    if (&rank != run.profile.ranks.data()) page += ',';
    AppendData(Dump(writer.Write(rank)), page);
  }
  absl::StrAppend(&page, "]}",
                  frame.substr(frame.find(kPlace) + kPlace.size()));
  return page;
}

}  // namespace tfprof::report
