#ifndef TFPROF_COLLECTOR_SOURCES_PRODUCTS_KNOWN_PRODUCTS_H_
#define TFPROF_COLLECTOR_SOURCES_PRODUCTS_KNOWN_PRODUCTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/arithmetic/product.h"
#include "collector/core/process/brief_lock.h"

namespace tfprof::collector::products {

// The product that a node of TensorFlow's has run with inputs of certain
// shapes, as TensorFlow takes microseconds to describe one. Thread-safe. No
// call waits: while another thread is here, nothing is known or kept.
class KnownProducts {
 public:
  // What of a node's inputs bears on its product.
  struct Needs {
    std::size_t inputs;
    std::size_t filter_sizes;
  };
  // Any encoding of that.
  using Shapes = std::array<std::uint64_t, 10>;

  // `read` takes the node's Needs, and returns its Shapes if it can.
  template <typename Node, typename Read>
  std::optional<Product> Find(const std::shared_ptr<Node>& node, Read read) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return std::nullopt;
    const auto known = nodes_.find(node.get());
    if (known == nodes_.end() || known->second.life.expired())
      return std::nullopt;
    const std::optional<Shapes> shapes = read(known->second.needs);
    for (const Case& each : known->second.cases) {
      if (each.shapes == shapes) return each.product;
    }
    return std::nullopt;
  }

  template <typename Node>
  void Add(const std::shared_ptr<Node>& node, Needs needs, const Shapes& shapes,
           const Product& product) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return;
    if (++added_ > kMostCases) {
      nodes_.clear();
      added_ = 1;
    }
    KnownNode& known = nodes_[node.get()];
    if (known.life.expired() || known.cases.size() == kMostCasesOfNode)
      known = {node, needs, {}};
    known.cases.push_back({shapes, product});
  }

 private:
  static constexpr std::size_t kMostCases = 8192;
  // All eager calls of an op with the same attributes share a node.
  static constexpr std::size_t kMostCasesOfNode = 64;

  struct Case {
    Shapes shapes;
    Product product;
  };
  struct KnownNode {
    // A later node can have the address of one that is gone.
    std::weak_ptr<const void> life;
    Needs needs{};
    std::vector<Case> cases;
  };

  BriefLock lock_;
  std::unordered_map<const void*, KnownNode> nodes_;
  std::size_t added_ = 0;
};

}  // namespace tfprof::collector::products

#endif  // TFPROF_COLLECTOR_SOURCES_PRODUCTS_KNOWN_PRODUCTS_H_
