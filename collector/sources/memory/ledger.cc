#include "collector/sources/memory/ledger.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/os/clocks.h"
#include "collector/core/output/any_thread_writer.h"
#include "collector/core/process/no_throw.h"
#include "collector/core/process/per_thread.h"
#include "proto/layouts/notes.h"

namespace tfprof::collector::memory {
namespace {

constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

// The list needs no lock, which a fork could leave taken.
std::atomic<Ledger*> newest_ledger = nullptr;

// Counting bytes instead could fall into step with the script's loop.
bool IsDrawn(std::int64_t bytes, std::int64_t of) {
  struct Dice {
    std::uint64_t state = kGoldenRatio;
  };
  std::uint64_t& state = PerThread<Dice>().state;
  state ^= state << 13;
  state ^= state >> 7;
  state ^= state << 17;
  return static_cast<std::int64_t>(state >> 32) * of >> 32 < bytes;
}

void Write(const Holdings::Notes& texts,
           std::uint32_t window = AnyThreadWriter::RecordingWindow()) {
  if (window == collector_protocol::kNoWindow || texts.empty()) return;
  const std::int64_t now_ns = WallNs();
  AnyThreadWriter::Write(window, [&](RingWriter& writer, std::uint64_t thread) {
    for (const std::string& text : texts) {
      writer.Write(
          window,
          ring::TypedEventBody{thread, now_ns, now_ns, EventKind::kNote}, text);
    }
  });
}

}  // namespace

Ledger::Ledger(std::string_view allocator, std::int64_t sample_bytes)
    : allocator_(allocator), sample_bytes_(sample_bytes) {}

Ledger* Ledger::Named(std::string_view allocator,
                      std::int64_t sample_bytes) noexcept {
  return NoThrow([&] {
    for (Ledger* newest = newest_ledger.load();;) {
      for (Ledger* each = newest; each != nullptr; each = each->next_) {
        if (each->allocator_ == allocator) return each;
      }
      auto added = std::make_unique<Ledger>(allocator, sample_bytes);
      added->next_ = newest;
      if (newest_ledger.compare_exchange_strong(newest, added.get()))
        return added.release();
    }
  });
}

void Ledger::ForEach(const std::function<void(Ledger&)>& use) {
  for (Ledger* each = newest_ledger.load(); each != nullptr; each = each->next_)
    use(*each);
}

Holdings& Ledger::holdings() {
  if (!holdings_) holdings_.emplace(allocator_, sample_bytes_);
  holdings_->set_rough_bytes(thin_bytes_);
  return *holdings_;
}

std::atomic<std::uint32_t>& Ledger::CountFor(const void* address) {
  const std::uint64_t hash =
      reinterpret_cast<std::uintptr_t>(address) * kGoldenRatio;
  return counts_[(hash >> 40) % counts_.size()];
}

void Ledger::Insert(const Block& block, const std::string* line) {
  const Entry entry{block.bytes, &holdings().Line(line),
                    &holdings().Layer(block.layer)};
  const auto [known, is_new] = blocks_.try_emplace(block.address, entry);
  if (is_new) {
    CountFor(block.address).fetch_add(1, std::memory_order_relaxed);
  } else {
    const Entry earlier = std::exchange(known->second, entry);
    holdings().Change(*earlier.line, *earlier.layer, -earlier.bytes);
  }
  holdings().Change(*entry.line, *entry.layer, entry.bytes);
}

bool Ledger::Add(Block block, std::int64_t total_bytes) noexcept {
  const std::int64_t sample_bytes =
      std::max(sample_bytes_, thin_bytes_.load(std::memory_order_relaxed));
  if (block.bytes < sample_bytes) {
    if (!IsDrawn(block.bytes, sample_bytes)) return false;
    block.bytes = sample_bytes;
  }
  NoThrow([&] {
    const std::lock_guard lock(mutex_);
    const std::string* line = lines_.Find();
    Insert(block, line != nullptr ? line : block.holder);
    holdings().LookForPeak(total_bytes);
    if (holdings().IsRisingFast()) Write(holdings().NotePeak());
  });
  return true;
}

void Ledger::Adopt(const Block& block) noexcept {
  NoThrow([&] {
    const std::lock_guard lock(mutex_);
    Insert(block, block.holder);
  });
}

void Ledger::Remove(const void* address) noexcept {
  std::atomic<std::uint32_t>& count = CountFor(address);
  if (count.load(std::memory_order_relaxed) == 0) return;
  NoThrow([&] {
    const std::lock_guard lock(mutex_);
    if (const auto known = blocks_.extract(address)) {
      count.fetch_sub(1, std::memory_order_relaxed);
      const Entry& entry = known.mapped();
      holdings().Change(*entry.line, *entry.layer, -entry.bytes);
    }
  });
}

void Ledger::Fail(std::int64_t bytes) noexcept {
  NoThrow([&] {
    const std::lock_guard lock(mutex_);
    if (std::exchange(has_failed_in_step_, true)) return;
    const std::string* line = lines_.Find();
    Holdings::Notes texts = holdings().NoteFailure(/*is_now=*/true);
    texts.push_back(std::string(notes::kOutOfMemory) +
                    "#allocator=" + notes::Escape(allocator_) +
                    ",bytes=" + std::to_string(bytes) +
                    (line != nullptr ? "," + *line : "") + "#");
    Write(texts);
  });
}

void Ledger::Replace(std::span<const void* const> lines,
                     std::span<const std::int64_t> bytes) {
  const std::lock_guard lock(mutex_);
  Holdings& all = holdings();
  all.Empty();
  for (std::size_t i = 0; i < lines.size(); ++i) {
    all.Change(all.Line(static_cast<const std::string*>(lines[i])),
               all.Layer(nullptr), bytes[i]);
  }
  all.LookForPeak(0);
  is_counted_ = true;
  Write(all.EndStep());
}

void Ledger::Restart() {
  const std::lock_guard lock(mutex_);
  for (const auto& [address, entry] : blocks_) CountFor(address).store(0);
  blocks_.clear();
  holdings_.reset();
  has_failed_in_step_ = false;
}

void Ledger::RecoverFromFork() {
  if (mutex_.try_lock()) return mutex_.unlock();
  // These are leaked on purpose, as they may be half changed.
  std::construct_at(&mutex_);
  std::construct_at(&lines_);
  std::construct_at(&holdings_);
  std::construct_at(&blocks_);
}

void Ledger::EndStep() {
  const std::lock_guard lock(mutex_);
  has_failed_in_step_ = false;
  if (holdings_ && !is_counted_) Write(holdings_->EndStep());
}

void Ledger::NotePeak(std::uint32_t window) {
  const std::lock_guard lock(mutex_);
  if (holdings_ && !is_counted_) Write(holdings_->NotePeak(), window);
}

void Ledger::NoteFailure() {
  const std::lock_guard lock(mutex_);
  if (holdings_) Write(holdings_->NoteFailure(/*is_now=*/false));
}

}  // namespace tfprof::collector::memory
