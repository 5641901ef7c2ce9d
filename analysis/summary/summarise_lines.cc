#include "analysis/summary/summarise_lines.h"

#include "analysis/job/line_times.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {

void SummariseLines(const Profile& profile, summary::Analysis& analysis) {
  constexpr int kTopLines = 100;
  for (const LineTime& time : LineTimesOf(profile)) {
    if (analysis.lines_size() == kTopLines) break;
    summary::LineTime& entry = *analysis.add_lines();
    entry.set_seconds(Rounded(time.seconds));
    summary::Source& source = *entry.mutable_source();
    source.set_file(ValidUtf8(time.line.file));
    source.set_line(time.line.number);
    source.set_function(ValidUtf8(time.line.function));
    source.set_thread(trace::KeyOf(time.role));
  }
}

}  // namespace tfprof::analysis
