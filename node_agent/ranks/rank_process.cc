#include "node_agent/ranks/rank_process.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/os/local_socket.h"
#include "base/process/process_table.h"
#include "proto/layouts/notes.h"
#include "proto/own_planes.h"
#include "trace/read/counters/counters.h"
#include "trace/read/records/capture_file.h"

namespace tfprof::agent {
namespace {

namespace protocol = collector_protocol;

// The interval weighs the events that a kill can cost against how well batches
// compress.
constexpr Millis kFlushInterval(250);
constexpr Millis kSampleInterval(100);
constexpr Millis kThreadSampleInterval(5);
// Far more than a process has open at once.
constexpr std::size_t kMaxOpenWindows = 1024;

protocol::GpuSettings GpuSettingsOf(const Task& task) {
  const Config& config = task.config;
  // Training waits this long at worst, once.
  constexpr Millis kLongestCuptiCall(20'000);
  protocol::GpuSettings settings{
      .mode = config.gpu,
      .detach = config.gpu_detach,
      .patience_ms = static_cast<std::uint32_t>(
          std::min(config.timeout, kLongestCuptiCall).count()),
      .is_allocated = task.placement.allocation.has_gpus ? 1U : 0U};
  config.cupti.copy(settings.cupti_path.data(), settings.cupti_path.size() - 1);
  return settings;
}

std::string ReadGraph(const File& file) {
  const std::uint64_t size = file.Size().value_or(0);
  return size > wire::kMaxGraphBytes ? "" : file.ReadAt(0, size).value_or("");
}

wire::Stacks StacksOf(const protocol::Packet& packet, std::uint32_t rank,
                      UniqueFd file) {
  // A long dump is cut at its start, as the main thread comes last.
  constexpr std::uint64_t kMaxBytes = std::uint64_t{64} << 10;
  const File text(std::move(file), "the stacks");
  const std::uint64_t size = text.Size().value_or(0);
  wire::Stacks stacks;
  stacks.set_round(packet.window);
  stacks.set_rank(rank);
  stacks.set_training_thread(packet.thread);
  stacks.set_text(
      text.ReadAt(size - std::min(size, kMaxBytes), kMaxBytes).value_or(""));
  return stacks;
}

}  // namespace

RankProcess::RankProcess(UniqueFd connection, RingReader ring,
                         const RankCandidate& candidate,
                         const RankProgress& earlier, const Task& task,
                         const WindowIds& ids,
                         std::shared_ptr<ProcessAccess> access, ReportSink sink)
    : task_(task),
      ids_(ids),
      sink_(std::move(sink)),
      connection_(std::move(connection)),
      ring_(std::move(ring)),
      candidate_(candidate),
      progress_(earlier),
      sampling_(candidate.pid, task.config.sample_rate, std::move(access),
                std::bind_front(&RankProcess::Notice, this)),
      gpu_sampler_(candidate.pid,
                   task.config.gpu_counters && task.config.gpu != GpuMode::kOff
                       ? task.installation.helpers / "tfprof-nvml"
                       : Path(),
                   std::bind_front(&RankProcess::Notice, this)) {
  const Config& config = task.config;
  ring_.view().header().steps_done.store(earlier.steps_done);
  progress_.interrupted.clear();
  protocol::Welcome welcome{
      .version = protocol::kVersion,
      .chunk_count = static_cast<std::uint32_t>(ring_.view().chunk_count()),
      .host_tracer_level = config.host_tracer_level,
      .public_capture_only = config.public_capture_only ? 1U : 0U,
      .gpu = GpuSettingsOf(task),
      .next_script_window = ids_.first_of_script(),
      .looks_back = config.look_back_steps > 0 ? 1U : 0U,
      .timeout_ms = static_cast<std::uint32_t>(config.timeout.count()),
      .look_back_level = config.sets_host_tracer_level
                             ? config.host_tracer_level
                             : protocol::kLightLevel};
  for (const WindowId id : earlier.closed) {
    if (ids_.IsOfScript(id)) welcome.next_script_window = id + 1;
  }
  for (WindowId id = 0; id < ids_.first_of_script(); ++id) {
    protocol::WindowList& list =
        ids_.IsBySteps(id) ? welcome.step_windows : welcome.time_windows;
    if (!earlier.closed.contains(id))
      list.windows.at(list.count++) = ids_.Get(id);
  }
  PassOnLiveWindows();
  progress_.is_running = SendPacket(connection_.get(), welcome, ring_.fd());
}

std::optional<protocol::Claim> RankProcess::ReadPackets() {
  // The count is read before the packets, so that each window that began before
  // this step is known below.
  progress_.steps_done = ring_.view().header().steps_done;
  while (progress_.is_running) {
    protocol::Packet packet{};
    UniqueFd file;
    const Received received =
        ReceivePacket(connection_.get(), packet, {}, &file);
    if (received == Received::kNothing) break;
    if (received == Received::kClosed) {
      // If the process still maps the ring, the script has closed the socket,
      // and the collector is about to connect again.
      connection_.Reset();
      if (ring_.IsMappedBy(candidate_.pid)) break;
      Disconnect();
    } else if (packet.kind == protocol::PacketKind::kClaim) {
      return packet.claim;
    } else if (packet.kind == protocol::PacketKind::kStacks) {
      stacks_ = StacksOf(packet, candidate_.number.rank, std::move(file));
    } else {
      Handle(packet, std::move(file));
    }
  }
  return std::nullopt;
}

void RankProcess::AcceptClaim(const RankCandidate& candidate) {
  candidate_ = candidate;
  SendPacket(connection_.get(), true);
}

void RankProcess::Poll(Millis now, bool read_ring) {
  WatchWallClock();
  if (script_run_ && script_run_->HasEnded()) EndScriptRun();
  sampling_.SetWanted(
      !builders_.empty(),
      static_cast<pid_t>(ring_.view().header().training_thread.load()));
  if (gpu_awaited_step() != 0) gpu_sampler_.NoteTracing();
  for (const auto& sample : gpu_sampler_.Poll(now, !builders_.empty())) {
    for (auto& [window, builder] : builders_) builder.AddUsage(sample);
  }
  if (builders_.empty()) return wall_.Rebase();
  if (now - last_thread_sample_ >= kThreadSampleInterval &&
      !sampling_.watches_training_thread()) {
    last_thread_sample_ = now;
    SampleTrainingThread();
  }
  if (read_ring) ReadRing();
  if (now - last_sample_ >= kSampleInterval) {
    last_sample_ = now;
    SampleUsage();
  }
  if (now - last_flush_ < kFlushInterval) return;
  last_flush_ = now;
  TakePythonSamples();
  for (auto& [window, builder] : builders_) {
    if (!IsTentative(window)) builder.Flush();
  }
}

void RankProcess::PassOnLiveWindows() {
  for (const auto& [id, window] : ids_.live()) {
    if (id <= latest_live_window_ || progress_.closed.contains(id)) continue;
    ring_.view().header().live_windows.Append(window);
    latest_live_window_ = id;
  }
}

void RankProcess::ForgetWindow(WindowId window) {
  progress_.closed.erase(window);
  joined_by_time_.erase(window);
}

void RankProcess::FlushBackground() {
  if (builders_.empty() || !protocol::IsBackground(builders_.rbegin()->first))
    return;
  ReadRing();
  TakePythonSamples();
  builders_.rbegin()->second.Flush();
}

void RankProcess::DescribeAside(wire::RankState& state) const {
  const ring::Header& header = ring_.view().header();
  state.set_aside(static_cast<std::uint32_t>(header.aside.load()));
  state.set_aside_progress(header.aside_progress);
}

void RankProcess::ReportStop(absl::string_view cause) {
  for (auto& [window, builder] : builders_) {
    builder.AddGap("profiling stopped early. See the job's log for why.");
  }
  wire::Report report;
  report.set_stop_notice(std::string(cause));
  sink_(std::move(report), "");
}

void RankProcess::CutWindows(absl::string_view gap) {
  ReadRing();
  while (!builders_.empty()) {
    auto& [window, builder] = *builders_.begin();
    builder.AddGap(gap);
    CloseWindow(window, !progress_.is_running);
  }
}

void RankProcess::Disconnect() {
  if (!std::exchange(progress_.is_running, false)) return;
  NoteIfKilledForMemory();
  // Step marks reach the ring at once, but ops only with the next drain.
  CutWindows(
      "the process ended before it had handed over its last events, so the "
      "last steps may lack ops. See the job's log for why it ended.");
  progress_.steps_done = ring_.view().header().steps_done;
  connection_.Reset();
}

void RankProcess::Handle(const protocol::Packet& packet, UniqueFd file) {
  const std::string text(packet.text.data(),
                         strnlen(packet.text.data(), packet.text.size()));
  trace::BatchBuilder* builder = BuilderOf(packet.window);
  switch (packet.kind) {
    case protocol::PacketKind::kGraph:
      graph_ = ReadGraph(File(std::move(file), "the graph"));
      [[fallthrough]];
    case protocol::PacketKind::kWindowOpened:
      // A look-back keeps nothing that is sent only once.
      if (builder != nullptr && !protocol::IsBackground(packet.window))
        builder->AddHloModule(wire::kGraphProgramId, "graph", graph_);
      SampleUsage();
      break;
    case protocol::PacketKind::kWindowClosed:
      SampleUsage();
      ReadRing();
      CloseWindow(packet.window, true);
      break;
    case protocol::PacketKind::kWindowJoined:
      Join(packet.window, packet.other_window);
      break;
    case protocol::PacketKind::kFramework:
      framework_ = text;
      break;
    case protocol::PacketKind::kCapturePath:
      capture_path_ = text;
      break;
    case protocol::PacketKind::kStepSource:
      step_source_ = text;
      break;
    case protocol::PacketKind::kCaptureFile:
      if (builder == nullptr) break;
      ReadRing();  // The file's batches need a clock pair.
      WatchWallClock();
      // A trace of PyTorch's comes with no time, as it has marks for that.
      if (packet.wall_ns == 0) return ImportTorchTrace(file, *builder);
      if (const absl::Status status =
              trace::ImportCaptureFile(file.get(), packet.wall_ns, *builder);
          !status.ok()) {
        builder->AddGap(absl::StrCat("ops are missing: ", status.message(),
                                     ". Check that TMPDIR has free space."));
      }
      break;
    case protocol::PacketKind::kLayerScopes:
      TakeLayerScopes(File(std::move(file), "the layers' scopes"));
      break;
    case protocol::PacketKind::kNotice:
      if (builder != nullptr) {
        builder->AddGap(text);
      } else {
        Notice(text);
      }
      break;
    case protocol::PacketKind::kStopped:
      ReportStop(text);
      break;
    case protocol::PacketKind::kScriptRunBegan:
      script_run_.emplace(task_, packet.window);
      break;
    case protocol::PacketKind::kScriptRunEnded:
      WriteScriptRun(packet, std::move(file), builder);
      break;
    case protocol::PacketKind::kPython:
      sampling_.Describe(packet.python, std::move(file));
      break;
    case protocol::PacketKind::kReconnected:
    case protocol::PacketKind::kClaim:
    case protocol::PacketKind::kStacks:
      break;
  }
}

void RankProcess::ImportTorchTrace(const UniqueFd& file,
                                   trace::BatchBuilder& builder) {
  const absl::Status status =
      torch_traces_.Import(absl::StrCat("/proc/self/fd/", file.get()), builder);
  if (status.ok()) return;
  builder.AddGap(absl::StrCat(
      "ops are missing, as the trace of PyTorch's profiler cannot be read: ",
      status.message(), ". Check that TMPDIR has free space."));
}

void RankProcess::TakeLayerScopes(const File& file) {
  constexpr std::uint64_t kMaxBytes = std::uint64_t{2} << 20;
  std::string text = file.ReadAt(0, kMaxBytes).value_or("");
  // A line that is cut off would name the wrong layer.
  text.resize(text.rfind('\n') + 1);
  if (text == layer_scopes_) return;
  layer_scopes_ = std::move(text);
  ++layer_scopes_version_;
}

void RankProcess::Notice(std::string text) {
  if (notices_left_ == 0) return;
  --notices_left_;
  wire::Report report;
  report.set_notice(std::move(text));
  sink_(std::move(report), "");
}

void RankProcess::WriteScriptRun(const protocol::Packet& packet, UniqueFd file,
                                 trace::BatchBuilder* builder) {
  const std::string folder = File(std::move(file), "the script's folder")
                                 .ReadAt(0, PATH_MAX)
                                 .value_or("");
  if (builder == nullptr || !script_run_) return EndScriptRun();
  ReadRing();
  TakePythonSamples();
  builder->AddScriptFolder(folder);
  builder->Flush();
  const absl::Status status =
      script_run_->StartWriting(folder, packet.script_run);
  if (status.ok()) return;
  Notice(absl::StrCat(
      "the folder that the script gave its own profiler stays empty until "
      "tfprof has written the profile of the whole job: ",
      status.message(), ". Check that TMPDIR has free space."));
  EndScriptRun();
}

void RankProcess::EndScriptRun() {
  script_run_.reset();
  ++ring_.view().header().script_runs_written;
}

void RankProcess::Join(WindowId window, WindowId into) {
  if (BuilderOf(into) == nullptr || window == into) return;
  // The joining window has at most some GPU work from before its start, which
  // is dropped.
  builders_.erase(window);
  progress_.open.erase(window);
  progress_.closed.insert(window);
  if (ids_.IsByTime(window)) joined_by_time_.insert(into);
  wire::Report report;
  report.mutable_windows_joined()->set_window(window);
  report.mutable_windows_joined()->set_into(into);
  sink_(std::move(report), "");
}

void RankProcess::ReadRing() {
  const bool intact = ring_.Drain(*this);
  for (auto& [window, builder] : builders_) {
    builder.TakeLosses(ring_.view().losses(window));
    if (!intact) {
      builder.AddGap(
          "events are missing because the training process overwrote their "
          "buffer. Check its native code for memory errors.");
    }
  }
}

bool RankProcess::is_recording_a_run() const {
  return script_run_ || std::ranges::any_of(builders_, [](const auto& entry) {
           return !protocol::IsBackground(entry.first);
         });
}

// A process that ends by itself has closed its windows.
void RankProcess::NoteIfKilledForMemory() {
  if (builders_.empty() || !oom_watch_.HasKilled()) return;
  ReadRing();
  const std::int64_t now_ns = WallNs();
  const ring::TypedEventBody note{ring_.view().header().training_thread, now_ns,
                                  now_ns, EventKind::kNote};
  const std::string text = absl::StrCat(std::string(notes::kOutOfMemory),
                                        "#allocator=", notes::kOomKiller, "#");
  for (auto& [window, builder] : builders_) encoder_.Add(note, text, builder);
}

void RankProcess::SampleUsage() {
  oom_watch_.Poll();
  if (const std::optional<wire::UsageSample> sample =
          trace::SampleCounters(candidate_.pid)) {
    WatchWallClock();
    for (auto& [window, builder] : builders_) builder.AddUsage(*sample);
  }
}

void RankProcess::SampleTrainingThread() {
  const auto thread =
      static_cast<pid_t>(ring_.view().header().training_thread.load());
  const std::int64_t wall_ns = WallNs();
  std::optional<bool> is_running = IsRunnable(candidate_.pid, thread);
  // A container can number its threads apart. Most scripts train on the first.
  if (!is_running) is_running = IsRunnable(candidate_.pid, candidate_.pid);
  if (!is_running) return;
  for (auto& [window, builder] : builders_)
    builder.AddThreadSample(wall_ns, *is_running);
}

void RankProcess::TakePythonSamples() {
  if (const std::optional<wire::PythonSamples> samples =
          sampling_.TakeSamples()) {
    WatchWallClock();
    for (auto& [window, builder] : builders_)
      builder.AddPythonSamples(*samples);
  }
  for (const auto [wall_ns, is_running] : sampling_.TakeThreadSamples()) {
    for (auto& [window, builder] : builders_)
      builder.AddThreadSample(wall_ns, is_running);
  }
}

void RankProcess::WatchWallClock() {
  if (const auto jump_ns = wall_.Observe(ReadClockPair())) {
    for (auto& [window, builder] : builders_)
      builder.AddWallClockJump(*jump_ns);
  }
}

bool RankProcess::IsTentative(WindowId window) const {
  return !candidate_.trains() && ids_.IsBySteps(window) &&
         !joined_by_time_.contains(window);
}

void RankProcess::CloseWindow(WindowId window, bool is_leaving) {
  TakePythonSamples();
  auto builder = builders_.extract(window);
  progress_.open.erase(window);
  if (script_run_ && script_run_->window() == window &&
      !script_run_->is_writing())
    script_run_.reset();
  if (!builder || IsTentative(window)) return;
  builder.mapped().Close();
  if (protocol::IsBackground(window)) {
    latest_closed_background_ = std::max(latest_closed_background_, window);
    return;
  }
  // The rank's next process can record the rest of a window.
  if (is_leaving && window < ids_.first_by_time() &&
      ring_.view().header().steps_done < ids_.Get(window).last) {
    progress_.interrupted.insert(window);
    return;
  }
  const std::int64_t elapsed_ns =
      RawNs() - ring_.view().header().job_start_raw_ns;
  if (!ids_.IsByTime(window) ||
      std::chrono::nanoseconds(elapsed_ns) >= Millis(ids_.Get(window).last)) {
    progress_.closed.insert(window);
  }
}

trace::BatchBuilder* RankProcess::BuilderOf(WindowId window) {
  if (const auto found = builders_.find(window); found != builders_.end())
    return &found->second;
  const bool is_background = protocol::IsBackground(window);
  const bool is_over =
      is_background
          ? window <= latest_closed_background_
          : progress_.closed.contains(window) ||
                progress_.interrupted.contains(window) ||
                (protocol::IsLive(window) && !ids_.live().contains(window));
  if (window == protocol::kNoWindow || is_over ||
      builders_.size() >= kMaxOpenWindows) {
    return nullptr;
  }
  const auto send = [this, window, sent_version = std::uint64_t{0}](
                        wire::Batch batch, std::string payload) mutable {
    has_reported_ = true;
    batch.set_rank(candidate_.number.rank);
    batch.set_world_size(candidate_.number.world_size);
    batch.set_window(window);
    batch.set_framework(framework_);
    batch.set_capture_path(capture_path_);
    batch.set_step_source(step_source_);
    // PyTorch's traces have no UUIDs, and equal ones would make all GPUs one.
    for (wire::Gpu& gpu : *batch.mutable_gpus()) {
      if (gpu.uuid().find_first_not_of('\0') == std::string::npos)
        gpu.clear_uuid();
    }
    if (std::exchange(sent_version, layer_scopes_version_) !=
        layer_scopes_version_)
      batch.set_layer_scopes(layer_scopes_);
    if (script_run_) script_run_->Add(batch, payload);
    wire::Report report;
    *report.mutable_batch() = std::move(batch);
    sink_(std::move(report), std::move(payload));
  };
  trace::BatchBuilder& builder =
      builders_.try_emplace(window, send, &wall_).first->second;
  if (is_background) {
    builder.LeaveOutPrograms();
  } else {
    progress_.open.insert(window);
  }
  return &builder;
}

void RankProcess::OnRecord(std::uint32_t window, const trace::Record& record,
                           absl::string_view text) {
  if (trace::BatchBuilder* builder = BuilderOf(window))
    encoder_.Add(record, text, *builder);
  if (const auto* gpu = std::get_if<ring::GpuBody>(&record))
    gpu_sampler_.NoteGpu(gpu->uuid);
  if (capture_path_ != "public" || !framework_.starts_with("torch ")) return;
  if (const auto* step = std::get_if<ring::StepBody>(&record))
    torch_traces_.NoteStep(*step);
  if (const auto* op = std::get_if<ring::TorchOpBody>(&record))
    torch_traces_.NoteModule(*op, text);
}

}  // namespace tfprof::agent
