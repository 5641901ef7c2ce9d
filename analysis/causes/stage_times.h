#ifndef TFPROF_ANALYSIS_CAUSES_STAGE_TIMES_H_
#define TFPROF_ANALYSIS_CAUSES_STAGE_TIMES_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/model/event.h"

namespace tfprof::analysis {

// A stage of tf.data as it runs, after TensorFlow has rewritten the pipeline.
struct RunningStage {
  std::string type;  // Such as ParallelMapV2.
  std::string name;
  // Which of its consumer's inputs it is, where those are fixed.
  std::uint32_t input = 0;
  // True if its consumer's function has made it.
  bool is_inner = false;
  std::uint32_t parallelism = 0;
  bool is_autotuned = false;
  std::uint32_t pool_threads = 0;
};

struct SlowPath {
  std::vector<RunningStage> stages;  // From the pipeline's end to a source.
  std::size_t slow = 0;
  double share = 0;  // Of the time for which the pipeline was waited for.
};

// Works out which stage the consumers of tf.data have waited for. A stage that
// is asked for an element while none of its inputs is, is itself the delay.
class StageTimes {
 public:
  // Takes an event whose name is a stage's path. They come in order of time.
  void Add(const trace::Event& event);
  // Gives the time of the ops that a path's slow stage has run, or 0.
  using OpSeconds = std::function<double(const SlowPath&)>;
  std::optional<SlowPath> Finish(const OpSeconds& op_seconds) const;

 private:
  // The union of spans that come in order of their starts.
  struct Cover {
    // Returns how much of what is new here `other` covers too.
    std::int64_t Add(trace::Span span, const Cover& other);

    std::int64_t until_ns = INT64_MIN;
    std::int64_t ns = 0;
  };
  struct Node {
    // A stage can have no events of its own, and yet inputs that do.
    double asked_ns() const {
      return static_cast<double>(own.ns > 0 ? own.ns : of_inputs.ns);
    }

    RunningStage stage;
    Node* consumer = nullptr;
    std::vector<const Node*> inputs;
    Cover own;
    Cover of_inputs;
    std::int64_t both_ns = 0;
  };
  using Blames = std::vector<std::pair<const Node*, double>>;

  Node* NodeAt(absl::string_view path);
  Node* FindOrAddNode(absl::string_view path);
  static SlowPath PathThrough(const Node& slow);
  static double SharePassedOn(const Node& node, const OpSeconds& op_seconds);
  static void Blame(const Node& node, double ns, const OpSeconds& op_seconds,
                    Blames& blames);

  std::map<std::string, Node> nodes_;
  // A stage can have an event for each element, so paths are parsed once.
  absl::flat_hash_map<std::string, Node*> by_path_;
  // Paths are long, so the latest of each length is found without a hash.
  std::array<std::pair<std::string, Node*>, 64> by_length_{};
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_CAUSES_STAGE_TIMES_H_
