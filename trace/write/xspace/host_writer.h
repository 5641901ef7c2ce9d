// Writes one host's linked events as an XSpace file, in bounded memory.

#ifndef TFPROF_TRACE_WRITE_XSPACE_HOST_WRITER_H_
#define TFPROF_TRACE_WRITE_XSPACE_HOST_WRITER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/files/files.h"
#include "proto/trace.pb.h"
#include "trace/link/host/host_linker.h"

namespace tfprof::trace {

// XProf finds no steps in the file until OverviewSteps has added them. The
// size that is returned has room for those.
absl::StatusOr<wire::HostContents> WriteHostFile(const HostIndex& host,
                                                 LinkOptions options,
                                                 std::int64_t origin_unix_ns,
                                                 const Path& path,
                                                 Progress& progress);

// A host's file that is begun while its window is open. It ends up with what
// WriteHostFile would write, but may give the names other ids.
class HostDraft {
 public:
  static std::unique_ptr<HostDraft> Empty();
  virtual ~HostDraft() = default;

  // Takes the latest state of the window. If the work so far does not hold for
  // that, the draft starts over, and this returns false.
  virtual bool Follow(HostIndex host, LinkOptions options) = 0;
  // As in HostLinker.
  virtual absl::Status LinkAhead(const std::function<bool()>& goes_on) = 0;
  // What the events so far take in the file.
  virtual std::uint64_t bytes() const = 0;
  // Call it once, after Follow has had the window's last state.
  virtual absl::StatusOr<wire::HostContents> Write(std::int64_t origin_unix_ns,
                                                   const Path& path,
                                                   Progress& progress) = 0;
};

// XProf's overview shows these. They can be added last, as fields come in any
// order.
absl::Status AppendWarnings(const Path& path,
                            const std::vector<std::string>& warnings);

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_WRITE_XSPACE_HOST_WRITER_H_
