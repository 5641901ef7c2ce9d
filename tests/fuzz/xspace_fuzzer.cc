// A host's file, through the analysis and all that is written from it.

#include <fcntl.h>

#include "proto/xspace.pb.h"
#include "report/export/csv.h"
#include "report/export/perfetto.h"
#include "report/page/page.h"
#include "report/tensorboard/graph_events.h"
#include "report/text/diff.h"
#include "report/text/text_report.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/unit/analysis_support.h"

namespace tfprof::fuzz {

std::vector<std::string> Seeds() {
  SpaceBuilder host;
  const SpaceBuilder::Stats launch = {
      {"correlation_id", 1}, {"tf_op", "aten.mm:mm"}, {"module", "net.a"}};
  host.Add(0, "python", "train", 0, 9, {{"step_num", 1}, {"steps", 2}});
  host.Add(0, "python", "aten.mm:mm|aten::mm", 1, 2, launch);
  host.Add(0, "Stream #7", "gemm", 2, 12, launch);
  host.Add(0, "Stream #9", "nccl", 3, 14, launch);
  host.Add(-1, "_counters_", "rank 0 resident memory", 1, 1, {{"MB", 5}});
  std::vector<std::string> seeds = {
      host.Bytes(), PlannedJob{.ranks = 2, .steps = 5}.Files().front()};
  for (std::string& seed : seeds) {
    xspace::Space space;
    Require(space.ParseFromString(seed));
    seed = InFixedOrder(space);
  }
  return seeds;
}

void Try(absl::string_view input) {
  static const TemporaryFolder kFolder;
  const std::vector<Path> files = {kFolder.path() / "a.xplane.pb"};
  Must(Must(File::Open(files[0], O_WRONLY | O_CREAT | O_TRUNC)).Write(input));
  const trace::OnProgress ignore = [](std::uint64_t) {};
  const analysis::Run run = analysis::Analyse(files, {}, ignore);
  Require(run.profile.ranks.empty() == (run.troubles.size() == 1));
  report::LongAnswer(run.summary, 10);
  report::ReportPage(run, "run");
  report::CsvTables(run);
  report::GraphEvents(run);
  report::DiffText(run.profile, run.profile, 10);
  File output = Must(File::Open("/dev/null", O_WRONLY));
  Require(report::WritePerfettoTrace(files, run, {}, ignore, output).ok());
}

}  // namespace tfprof::fuzz
