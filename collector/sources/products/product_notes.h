#ifndef TFPROF_COLLECTOR_SOURCES_PRODUCTS_PRODUCT_NOTES_H_
#define TFPROF_COLLECTOR_SOURCES_PRODUCTS_PRODUCT_NOTES_H_

#include <cstdint>

#include "base/arithmetic/product.h"
#include "collector/core/recording/source.h"

namespace tfprof::collector::products {

// Switches a framework's notes on for each window that records single ops.
class NoteSwitch : public WindowSource {
 public:
  NoteSwitch(const AgentLink& link, void (*set_on)(bool))
      : link_(link), set_on_(set_on) {}

  bool Start(std::uint32_t window) override;
  void Stop() override { set_on_(false); }

 private:
  const AgentLink& link_;
  void (*const set_on_)(bool);
};

// For a product that this thread has run from `start_ns` until now.
void WriteNote(std::uint32_t window, const Product& product,
               std::int64_t start_ns) noexcept;

}  // namespace tfprof::collector::products

#endif  // TFPROF_COLLECTOR_SOURCES_PRODUCTS_PRODUCT_NOTES_H_
