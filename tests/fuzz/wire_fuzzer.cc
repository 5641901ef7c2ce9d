// Agents' messages, through the journals, to a run. The input is messages and
// their blocks in turn, which are compressed here.

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/fuzz/job_support.h"

namespace tfprof::fuzz {
namespace {

std::string Seed(Device device) {
  std::vector<wire::AgentMessage> messages(5);
  *messages[0].mutable_hello() = SampleHello();
  const auto [batch, block] = SampleBatch(device);
  *messages[1].mutable_report()->mutable_batch() = batch;
  messages[2].mutable_report()->mutable_windows_joined()->set_into(1);
  messages[3].mutable_report()->set_failure("failed");
  messages[4].mutable_report()->mutable_task_exit();
  std::vector<std::string> parts;
  for (wire::AgentMessage& message : messages) {
    if (message.has_report())
      message.mutable_report()->set_sequence(parts.size() / 2);
    parts.push_back(InFixedOrder(message));
    parts.push_back(message.report().has_batch() ? block : "");
  }
  return absl::StrJoin(parts, kSeparator);
}

}  // namespace

std::vector<std::string> Seeds() {
  return {Seed(Device::kGpu), Seed(Device::kXlaOnCpu)};
}

void Try(absl::string_view input) {
  const Job job;
  const auto aggregation =
      *aggregator::Aggregation::Start(job.directory(), job.settings());
  const std::vector<std::string> parts = absl::StrSplit(input, kSeparator);
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (wire::AgentMessage message; message.ParseFromString(parts[i])) {
      aggregation->ingest.Receive(
          "agent", message, parts[i + 1].empty() ? "" : Compress(parts[i + 1]),
          Millis(0));
    }
  }
  job.PublishAndCheck(*aggregation);
}

}  // namespace tfprof::fuzz
