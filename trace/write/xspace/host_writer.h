// Writes one host's linked events as an XSpace file, in bounded memory.

#ifndef TFPROF_TRACE_WRITE_XSPACE_HOST_WRITER_H_
#define TFPROF_TRACE_WRITE_XSPACE_HOST_WRITER_H_

#include <cstdint>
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
                                                 const LinkOptions& options,
                                                 std::int64_t origin_unix_ns,
                                                 const Path& path,
                                                 Progress& progress);

// XProf's overview shows these. They can be added last, as fields come in any
// order.
absl::Status AppendWarnings(const Path& path,
                            const std::vector<std::string>& warnings);

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_WRITE_XSPACE_HOST_WRITER_H_
