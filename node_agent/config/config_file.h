#ifndef TFPROF_NODE_AGENT_CONFIG_CONFIG_FILE_H_
#define TFPROF_NODE_AGENT_CONFIG_CONFIG_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "node_agent/config/config.h"
#include "node_agent/process/environment.h"

namespace tfprof::agent {

// What paths in a config can refer to.
struct PathContext {
  const Environment& environment;
  std::string job;
};

// Errors read "<file_name>:<line>: <cause>. <remedy>."
absl::StatusOr<Config> ParseConfig(const std::string& yaml,
                                   const std::string& file_name,
                                   const PathContext& context);

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_CONFIG_CONFIG_FILE_H_
