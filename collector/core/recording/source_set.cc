#include "collector/core/recording/source_set.h"

#include <algorithm>
#include <utility>

namespace tfprof::collector {

SourceSet::SourceSet(const AgentLink& link, SourceRegistry registry)
    : link_(link),
      registry_(registry),
      callback_writer_(AnyThreadWriter::Install(link.ring())),
      drainer_(link) {
  for (const SourceKind& kind : registry) {
    if (kind.when == SourceKind::kOnAttach) Make(kind, nullptr);
  }
}

bool SourceSet::Add(std::string_view name, const char* argument) {
  const auto kind = std::ranges::find(registry_, name, &SourceKind::name);
  return kind != registry_.end() && Make(*kind, argument);
}

void SourceSet::SetLent(std::string_view name, bool is_lent) {
  const bool changed =
      is_lent ? lent_.insert(name).second : lent_.erase(name) > 0;
  if (!changed || !is_running()) return;
  for (const Entry& each : entries_) {
    if (each.name != name) continue;
    each.source->Stop();
    StartIfRunning(each);
  }
}

void SourceSet::Prepare(std::uint32_t window) {
  if (std::exchange(prepared_window_, window) == window) return;
  for (const Entry& each : entries_) each.source->Prepare(window);
}

void SourceSet::Start(std::uint32_t window) {
  running_window_ = window;
  for (const Entry& each : entries_) StartIfRunning(each);
  AnyThreadWriter::SetRecordingWindow(window);
}

void SourceSet::Stop() {
  running_window_ = prepared_window_ = std::nullopt;
  AnyThreadWriter::SetRecordingWindow(collector_protocol::kNoWindow);
  for (const Entry& each : entries_) each.source->Stop();
}

void SourceSet::Release() {
  Stop();
  for (const Entry& each : entries_) each.source->Release();
}

void SourceSet::Flush() {
  Stop();
  for (const Entry& each : entries_) each.source->AwaitEvents();
  drainer_.DrainNow();
}

bool SourceSet::Make(const SourceKind& kind, const char* argument) {
  std::unique_ptr<Source> source = kind.make(link_, argument);
  if (source == nullptr) return false;
  entries_.push_back({kind.name, std::move(source)});
  drainer_.AddSource(entries_.back().source.get());
  StartIfRunning(entries_.back());
  return true;
}

void SourceSet::StartIfRunning(const Entry& entry) {
  if (!is_running() || lent_.contains(entry.name) ||
      entry.source->Start(*running_window_))
    return;
  link_.SendText(collector_protocol::PacketKind::kNotice,
                 "ops are missing because another profiler was running in the "
                 "process. Turn that one off.",
                 *running_window_);
}

}  // namespace tfprof::collector
