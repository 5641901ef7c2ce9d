#ifndef TFPROF_NODE_AGENT_RANKS_RANK_PROCESS_H_
#define TFPROF_NODE_AGENT_RANKS_RANK_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/os/clocks.h"
#include "base/os/unique_fd.h"
#include "launch/placement/rank_number.h"
#include "node_agent/ranks/oom_watch.h"
#include "node_agent/ranks/rank_sampling.h"
#include "node_agent/ranks/script_run.h"
#include "node_agent/ranks/window_tally.h"
#include "node_agent/ring/ring_reader.h"
#include "node_agent/sampler/gpu_sampler.h"
#include "proto/layouts/collector_protocol.h"
#include "proto/wire.pb.h"
#include "settings/config.h"
#include "trace/read/records/batch_builder.h"
#include "trace/read/records/record_encoder.h"
#include "trace/read/records/steady_wall.h"
#include "trace/read/torch_json/window_traces.h"

namespace tfprof::agent {

using ReportSink = std::function<void(wire::Report, std::string payload)>;

// A process that asks to be a rank.
struct RankCandidate {
  pid_t pid;
  collector_protocol::AttachLevel level;
  RankNumber number;

  bool trains() const {
    return level == collector_protocol::AttachLevel::kTraining;
  }
};

// Serves the process that is a rank, and turns what it sends into reports.
class RankProcess : private RingReader::Visitor {
 public:
  // Sends the process its Welcome. `earlier` is how far the rank's earlier
  // processes came.
  RankProcess(UniqueFd connection, RingReader ring,
              const RankCandidate& candidate, const RankProgress& earlier,
              const Task& task, const WindowIds& ids,
              std::shared_ptr<ProcessAccess> access, ReportSink sink);

  int fd() const { return connection_.get(); }
  const RankCandidate& candidate() const { return candidate_; }
  bool is_jax() const { return framework_.starts_with("jax "); }
  const RankProgress& progress() const { return progress_; }

  // Stops at a new claim and returns that claim. AcceptClaim or Disconnect must
  // follow.
  std::optional<collector_protocol::Claim> ReadPackets();
  // For a process whose job has closed the earlier connection.
  void Reconnect(UniqueFd connection) { connection_ = std::move(connection); }
  // A process keeps its number once it has reported anything under that number.
  bool can_be_renumbered() const { return !has_reported_; }
  void AcceptClaim(const RankCandidate& candidate);

  // Without `read_ring`, events stay in the ring, and the process drops and
  // counts those that do not fit.
  void Poll(Millis now, bool read_ring);
  void SetJobStart(std::int64_t raw_ns) {
    ring_.view().header().job_start_raw_ns = raw_ns;
  }
  bool is_recording() const { return !builders_.empty() || script_run_; }
  bool needs_thread_samples() const {
    return is_recording() && !sampling_.watches_training_thread();
  }
  // A background window does not count here, as no run need come of it.
  bool is_recording_a_run() const;
  // Tells the process of the live windows that it does not know yet.
  void PassOnLiveWindows();
  void ForgetWindow(WindowId window);
  void FlushBackground();
  std::uint64_t gpu_awaited_step() const {
    return ring_.view().header().gpu_awaited_step;
  }
  template <typename Use>
  void ReadStepTimes(Use use) {
    ring_.view().header().step_times.Read(step_times_read_, use);
  }
  void DescribeAside(wire::RankState& state) const;
  void AskForStacks(std::uint32_t round, Millis now) {
    ring_.view().header().stack_round = round;
    sampling_.AskForWorkers(round, now);
  }
  std::optional<wire::Stacks> TakeStacks(Millis now) {
    if (!stacks_ || !sampling_.AddWorkers(*stacks_, now)) return std::nullopt;
    return std::exchange(stacks_, std::nullopt);
  }
  // Says why the rank is no longer profiled, although it may train on.
  void ReportStop(absl::string_view cause);
  // Reports what the open windows have so far, and `gap` as the reason.
  void CutWindows(absl::string_view gap);
  // Reports all that is left.
  void Disconnect();

 private:
  void Handle(const collector_protocol::Packet& packet, UniqueFd file);
  void ImportTorchTrace(const UniqueFd& file, trace::BatchBuilder& builder);
  void Notice(std::string text);
  void TakeLayerScopes(const File& file);
  void WriteScriptRun(const collector_protocol::Packet& packet, UniqueFd file,
                      trace::BatchBuilder* builder);
  void EndScriptRun();
  void Join(WindowId window, WindowId into);
  void ReadRing();
  void NoteIfKilledForMemory();
  void SampleUsage();
  void SampleTrainingThread();
  void TakePythonSamples();
  void WatchWallClock();
  // A process that only prepares to train may turn out to be a launcher.
  bool IsTentative(WindowId window) const;
  // With `is_leaving`, the process has closed the window itself, or has ended.
  void CloseWindow(WindowId window, bool is_leaving);
  // Null if there is no such window, or it has been closed.
  trace::BatchBuilder* BuilderOf(WindowId window);

  void OnRecordsCopied() override { WatchWallClock(); }
  void OnRecord(std::uint32_t window, const trace::Record& record,
                absl::string_view text) override;

  const Task& task_;
  const WindowIds& ids_;
  const ReportSink sink_;
  UniqueFd connection_;
  RingReader ring_;
  RankCandidate candidate_;
  RankProgress progress_;
  RankSampling sampling_;
  GpuSampler gpu_sampler_;
  OomWatch oom_watch_{candidate_.pid};
  std::string framework_;
  std::string capture_path_;
  std::string step_source_;
  std::string graph_;
  std::string layer_scopes_;
  std::uint64_t layer_scopes_version_ = 0;
  trace::SteadyWall wall_;
  std::map<WindowId, trace::BatchBuilder> builders_;
  std::optional<ScriptRun> script_run_;
  std::set<WindowId> joined_by_time_;
  WindowId latest_live_window_ = 0;
  WindowId latest_closed_background_ = 0;
  std::uint64_t step_times_read_ = 0;
  std::optional<wire::Stacks> stacks_;
  bool has_reported_ = false;
  trace::RecordEncoder encoder_;
  trace::torch_json::WindowTraces torch_traces_;
  Millis last_flush_{0};
  Millis last_sample_{0};
  Millis last_thread_sample_{0};
  int notices_left_ = 32;
};

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_RANKS_RANK_PROCESS_H_
