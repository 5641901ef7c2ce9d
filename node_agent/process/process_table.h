// What /proc says about processes and descriptors.

#ifndef TFPROF_NODE_AGENT_PROCESS_PROCESS_TABLE_H_
#define TFPROF_NODE_AGENT_PROCESS_PROCESS_TABLE_H_

#include <sys/types.h>

#include <string>
#include <vector>

namespace tfprof::agent {

// The arguments of this process's parent, of that one's parent, and so on.
std::vector<std::vector<std::string>> AncestorCommandLines();

// Children, their children and so on.
std::vector<pid_t> DescendantsOf(pid_t root);

// Those above standard error.
std::vector<int> OpenDescriptors();

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_PROCESS_PROCESS_TABLE_H_
