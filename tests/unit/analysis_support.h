#ifndef TFPROF_TESTS_UNIT_ANALYSIS_SUPPORT_H_
#define TFPROF_TESTS_UNIT_ANALYSIS_SUPPORT_H_

#include <fcntl.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "analysis/summary/run.h"
#include "tests/unit/recorded_host.h"
#include "tests/unit/space_builder.h"
#include "tests/unit/test_support.h"

namespace tfprof {

// Each is the file of a host. With `clocks_are_aligned`, tfprof wrote them.
inline analysis::Run AnalyseFiles(const std::vector<std::string>& contents,
                                  bool clocks_are_aligned = false) {
  const TemporaryFolder folder;
  summary::Summary known;
  for (std::size_t i = 0; i < contents.size(); ++i) {
    const std::string host = absl::StrCat("node", i);
    Must(File::Open(folder.path() / (host + ".xplane.pb"), O_WRONLY | O_CREAT)
             ->Write(contents[i]));
    if (!clocks_are_aligned) continue;
    known.set_format(1);
    known.add_hosts()->mutable_clock()->set_error_bound_ns(10'000);
  }
  return analysis::Analyse(analysis::HostFiles(folder.path(), {}), known,
                           [](std::uint64_t) {});
}

// One rank's step in synchronous training, in milliseconds and in this order.
struct PlannedStep {
  double input = 2;
  double collection = 0;
  double compilation = 0;
  double idle = 0;
  double compute = 96;
  double transfer = 2;
  std::int64_t bytes = 1'000'000'000;
  PauseSpacing spacing = {};
};

struct PlannedJob {
  int ranks = 4;
  int ranks_per_host = 2;
  int steps = 10;
  std::function<void(int rank, int step, PlannedStep&)> change =
      [](int, int, PlannedStep&) {};
  // Between one host and the next. If any, they count as not aligned.
  double clock_offset = 0;

  analysis::Run Analyse() const {
    return AnalyseFiles(Files(), clock_offset == 0);
  }

  std::vector<std::string> Files() const {
    std::deque<RecordedHost> hosts;
    while (std::ssize(hosts) < ranks / ranks_per_host)
      hosts.emplace_back(absl::StrCat("node", hosts.size()));
    double start = 0;
    for (int step = 1; step <= steps; ++step) {
      std::vector<PlannedStep> plans(ranks);
      double end = 0;
      for (int rank = 0; rank < ranks; ++rank) {
        PlannedStep& plan = plans[rank];
        change(rank, step, plan);
        end = std::max(end, start + plan.input + plan.collection +
                                plan.compilation + plan.idle + plan.compute +
                                plan.transfer);
      }
      for (int rank = 0; rank < ranks; ++rank) {
        const int host = rank / ranks_per_host;
        AddStep(rank, step, plans[rank], start + host * clock_offset,
                end + host * clock_offset, hosts[host]);
      }
      start = end;
    }
    std::vector<std::string> files;
    files.reserve(hosts.size());
    for (RecordedHost& host : hosts) files.push_back(host.Bytes());
    return files;
  }

  static void AddStep(int rank, int step, const PlannedStep& plan, double now,
                      double end, RecordedHost& host) {
    host.Step(rank, step, now, end, plan.spacing);
    host.Event(
        rank,
        absl::StrCat("MemoryAllocation#allocator_name=cpu,bytes_allocated=",
                     plan.bytes, "#"),
        now, now);
    const auto spend = [&](const char* text, double length,
                           EventKind kind = EventKind::kUnstated) {
      if (length > 0) host.Typed(rank, kind, text, now, now + length);
      now += length;
    };
    spend("IteratorGetNext:IteratorGetNext", plan.input);
    spend("Python GC", plan.collection, EventKind::kGarbageCollection);
    spend("step#tf_function_call=traced-nonXla#", plan.compilation);
    now += plan.idle;
    spend("net/dense/MatMul:MatMul", plan.compute);
    spend("sum:CollectiveReduceV2", end - now);
  }
};

// Each as "kind rank phase milliseconds".
inline std::vector<std::string> Found(const analysis::Run& run) {
  std::vector<std::string> found;
  for (const summary::Finding& each : run.summary.findings()) {
    EXPECT_NE(each.evidence(), "");
    EXPECT_NE(each.advice(), "");
    found.push_back(absl::StrCat(
        each.kind(), " ", each.has_rank() ? absl::StrCat(each.rank()) : "-",
        " ", each.has_phase() ? each.phase() : "-", " ",
        each.seconds_lost_per_step() * 1e3));
  }
  return found;
}
inline std::vector<std::string> Found(const PlannedJob& job) {
  return Found(job.Analyse());
}

}  // namespace tfprof

#endif  // TFPROF_TESTS_UNIT_ANALYSIS_SUPPORT_H_
