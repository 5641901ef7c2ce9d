#include "node_agent/ranks/oom_watch.h"

#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>

#include "base/files/files.h"
#include "base/process/process_table.h"

namespace tfprof::agent {
namespace {

std::optional<std::uint64_t> NumberAfter(const std::string& key,
                                         const std::string& text, int base) {
  const std::size_t at = text.find(key);
  if (at == std::string::npos) return std::nullopt;
  return std::strtoull(text.c_str() + at + key.size(), nullptr, base);
}

// The count includes the kills for a cgroup's limit. Linux has it from 4.13.
std::uint64_t OomKillsOnHost() {
  const std::string counts =
      ReadFile("/proc/vmstat", std::size_t{1} << 20).value_or("");
  return NumberAfter("\noom_kill ", counts, 10).value_or(0);
}

// SIGKILL stays pending until the process is gone, which can take seconds.
bool IsKilledOrGone(pid_t pid) {
  const std::optional<std::uint64_t> pending =
      NumberAfter("\nShdPnd:", ReadProcFile(pid, "status"), 16);
  return !pending || (*pending >> (SIGKILL - 1) & 1) != 0;
}

}  // namespace

OomWatch::OomWatch(pid_t pid) : pid_(pid), outlived_kills_(OomKillsOnHost()) {}

void OomWatch::Poll() {
  const std::uint64_t kills = OomKillsOnHost();
  if (kills > outlived_kills_ && !IsKilledOrGone(pid_)) outlived_kills_ = kills;
}

bool OomWatch::HasKilled() const {
  return OomKillsOnHost() > outlived_kills_ && IsKilledOrGone(pid_);
}

}  // namespace tfprof::agent
