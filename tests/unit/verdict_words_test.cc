// Rules that hold for the words of every verdict.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "analysis/wording/wording.h"
#include "report/text/diff.h"
#include "report/text/text_report.h"
#include "tests/unit/analysis_support.h"

namespace tfprof {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// A run for each trouble, which strikes the last rank.
std::vector<analysis::Run> TroubledRuns(int ranks, int ranks_per_host) {
  std::vector<analysis::Run> runs;
  const auto add = [&](const auto& trouble) {
    runs.push_back(PlannedJob{
        .ranks = ranks,
        .ranks_per_host = ranks_per_host,
        .change = [&](int rank, int step, PlannedStep& plan) {
          if (rank == ranks - 1) trouble(step, plan);
        }}.Analyse());
    EXPECT_THAT(runs.back().summary.findings(), Not(IsEmpty())) << runs.size();
  };
  for (const auto phase :
       {&PlannedStep::input, &PlannedStep::idle, &PlannedStep::collection,
        &PlannedStep::compilation}) {
    add([&](int, PlannedStep& plan) { plan.*phase = 2500; });
    add([&](int step, PlannedStep& plan) {
      plan.*phase = step == 5 ? 2500 : 0.02;
    });
  }
  add([](int step, PlannedStep& plan) { plan.bytes += step * 5'000'000LL; });
  return runs;
}

TEST(VerdictWords, AJobOfOneRankNamesNoRankAndNoHost) {
  const auto is_nameless = Each(Not(ContainsRegex("[Rr]ank|node0|host")));
  for (const analysis::Run& run : TroubledRuns(1, 1)) {
    EXPECT_THAT(report::LongAnswer(run.summary, 10), is_nameless);
    EXPECT_THAT(report::DiffText(run.profile, run.profile, 10), is_nameless);
  }
}

TEST(VerdictWords, AHostIsNamedOnlyAmongSeveral) {
  for (const analysis::Run& run : TroubledRuns(4, 4)) {
    EXPECT_THAT(run.summary.findings(0).text(), HasSubstr("rank 3"));
    EXPECT_THAT(report::LongAnswer(run.summary, 10),
                Each(Not(HasSubstr("node0"))));
  }
  for (const analysis::Run& run : TroubledRuns(4, 2))
    EXPECT_THAT(run.summary.findings(0).text(), HasSubstr("rank 3 on node1"));
}

TEST(VerdictWords, AllTimesAreInMilliseconds) {
  for (const analysis::Run& run : TroubledRuns(4, 2)) {
    const analysis::Lines lines = report::LongAnswer(run.summary, 10);
    EXPECT_THAT(lines, Contains(ContainsRegex("[0-9] ms")));
    EXPECT_THAT(lines, Each(Not(ContainsRegex("[0-9] u?s([^a-z]|$)"))));
  }
  EXPECT_EQ(analysis::DurationText(1234.5678), "1,234,568 ms");
  EXPECT_EQ(analysis::DurationText(-0.9996), "-1,000 ms");
  EXPECT_EQ(analysis::DurationText(0.01234), "12.3 ms");
  EXPECT_EQ(analysis::DurationText(45e-6), "0.045 ms");
  EXPECT_EQ(analysis::DurationText(0.3e-6), "0.0003 ms");
  EXPECT_EQ(analysis::DurationText(-1e-9), "0 ms");
}

}  // namespace
}  // namespace tfprof
