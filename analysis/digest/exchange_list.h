#ifndef TFPROF_ANALYSIS_DIGEST_EXCHANGE_LIST_H_
#define TFPROF_ANALYSIS_DIGEST_EXCHANGE_LIST_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "analysis/digest/lane_draft.h"
#include "proto/digest.pb.h"
#include "trace/model/event.h"

namespace tfprof::analysis {

// A collective, a send or a receive, while a rank's events are being read.
struct ExchangeDraft {
  enum Origin : std::uint8_t {
    kCall,     // A call that the host's own threads complete.
    kGpuCall,  // A call that a kernel completes.
    kKernel,
    kHostEvent,  // An event of a framework's that spans the exchange.
    kXlaOp,      // The same, on one of XLA's devices on the CPU.
  };

  Origin origin;
  std::uint32_t type;
  std::uint64_t number = 0;
  std::uint64_t bytes = 0;
  trace::Span time;
  bool has_end = false;
  bool end_is_bound = false;
  bool is_negotiated = false;
  bool advances_in_wait = false;
  // Its event may have been given to a call of another group.
  bool was_passed_over = false;
  std::uint32_t lane = kHostLane;
  // When the host asked for it, and when its device had done the work for it.
  std::optional<std::int64_t> issue_ns;
  std::optional<std::int64_t> device_ns;
  std::optional<std::int64_t> awaited_ns;
  std::optional<std::uint32_t> follows;
  std::optional<std::uint32_t> same_end_as;
  std::optional<std::uint32_t> kernel;  // Of a kGpuCall.
};

// Collects a rank's exchanges, and finds out when each ended. Events must come
// in order of their starts. Each Add returns indices in the list.
class ExchangeList {
 public:
  using Indices = absl::InlinedVector<std::uint32_t, 2>;

  std::uint32_t AddCall(std::size_t track, const trace::Event& event);
  Indices AddWait(const trace::Event& event);
  // Returns nothing for an event that only completes a call that has ended.
  std::optional<std::uint32_t> AddHostEvent(std::size_t track,
                                            const trace::Event& event);
  std::uint32_t AddXlaOp(const trace::Event& event);
  // `calls` is what CallsOn said as `track` launched the kernel.
  std::uint32_t AddKernel(const trace::Event& event, std::size_t track,
                          std::size_t calls,
                          std::optional<std::int64_t> launch_ns);
  std::size_t CallsOn(std::size_t track) { return gpu_calls_[track].size(); }
  // Takes what any other event says of groups.
  void AddFacts(const trace::Event& event);

  // Gives each kernel the identities of its calls. Returns which exchanges are
  // real: calls that a kernel stands for are not, nor are second accounts.
  std::vector<bool> Complete(bool has_several_gpus);

  bool empty() const { return all_.empty(); }
  ExchangeDraft& operator[](std::size_t index) { return all_[index]; }
  std::size_t size() const { return all_.size(); }
  const std::vector<digest::ExchangeType>& types() const { return types_; }
  trace::ExchangeOp OpOf(const ExchangeDraft& exchange) const {
    return static_cast<trace::ExchangeOp>(types_[exchange.type].op());
  }

 private:
  ExchangeDraft& Add(ExchangeDraft::Origin origin, const trace::Event& event);
  std::uint32_t Intern(const digest::ExchangeType& type);
  std::optional<std::uint32_t> CompleteCallWith(std::size_t track,
                                                const trace::Event& event);
  std::uint32_t ChooseCall(std::size_t track, const Indices& candidates);
  void NameKernels(bool has_several_gpus);

  std::deque<ExchangeDraft> all_;
  std::vector<digest::ExchangeType> types_;
  absl::flat_hash_map<std::string, std::uint32_t> type_ids_;
  absl::flat_hash_map<std::uint64_t, Indices> by_handle_;
  // The collectives that a backend's thread has yet to run.
  std::deque<std::uint32_t> queued_;
  // Each of gloo's threads works for one group. These are known, by track.
  std::map<std::size_t, std::string> groups_of_threads_;
  std::map<std::size_t, std::vector<std::uint32_t>> gpu_calls_;  // By track.
  std::map<std::uint64_t, std::uint32_t> sizes_by_group_key_;
  // The type of each of XLA's collectives, by the device that has run it.
  std::map<std::pair<const trace::XlaCollective*, std::uint32_t>, std::uint32_t>
      xla_types_;
  // The latest wait, and the first exchange that it has completed.
  trace::Span last_wait_ = trace::Span::None();
  std::optional<std::uint32_t> first_of_last_wait_;
  bool has_host_calls_ = false;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_DIGEST_EXCHANGE_LIST_H_
