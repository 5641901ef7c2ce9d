#include "collector/sources/products/tensorflow_products.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/arithmetic/tensorflow_products.h"
#include "base/os/clocks.h"
#include "collector/c_api.h"
#include "collector/core/output/any_thread_writer.h"
#include "collector/core/process/import_table.h"
#include "collector/core/process/loaded_libraries.h"
#include "collector/core/process/no_throw.h"
#include "collector/core/process/old_string.h"
#include "collector/core/session/active_session.h"
#include "collector/sources/products/known_products.h"
#include "collector/sources/products/product_notes.h"

namespace tfprof::collector {
namespace products {
namespace {

struct Device;
struct KernelContext;
// The beginning of a Tensor, which is its TensorShape.
struct InputTensor {
  // What `form` can be: the sizes have 16 or 32 bits, or lie elsewhere.
  enum Form : std::uint8_t { kShort, kLong };

  std::array<char, 12> sizes;
  std::uint8_t unused;
  std::uint8_t type;
  std::uint8_t rank;
  Form form;
  std::int64_t elements;
};
struct NodeDef {
  const void* virtual_table;
};
// These two are the beginnings of NodeProperties and OpKernel.
struct NodeProperties {
  const void* op;
  NodeDef node;
};
struct OpKernel {
  std::uintptr_t virtual_table;
  std::shared_ptr<const NodeProperties> properties;
};

using Compute = void (*)(Device*, OpKernel*, KernelContext*);

// The functions that return a string of that ABI.
template <typename String>
struct Describers {
  String (*kernel)(const OpKernel*, const KernelContext&, bool with_shapes);
  String (*attributes)(const NodeDef&);
};

// These are set before any table is changed.
Describers<std::string> describers;
Describers<OldString> old_describers;
const InputTensor& (*input_of)(const KernelContext*, int) = nullptr;
const std::int32_t* (*data_of)(const InputTensor*) = nullptr;
const void* node_table = nullptr;

std::atomic<bool> notes_kernels = false;

// Few classes of kernels run products. This remembers those that do not, by
// their virtual tables.
class OtherKernels {
 public:
  static bool Has(const OpKernel& kernel) {
    return SlotOf(kernel).load(std::memory_order_relaxed) ==
           kernel.virtual_table;
  }
  static void Add(const OpKernel& kernel) {
    SlotOf(kernel).store(kernel.virtual_table, std::memory_order_relaxed);
  }

 private:
  static constexpr std::size_t kPlaces = 2039;
  static constexpr std::size_t kTries = 8;

  // The class's own slot, or else a free one, or else another's.
  static std::atomic<std::uintptr_t>& SlotOf(const OpKernel& kernel) {
    const std::size_t first = kernel.virtual_table % kPlaces;
    for (std::size_t place = first; place < first + kTries; ++place) {
      const std::uintptr_t held = slots[place].load(std::memory_order_relaxed);
      if (held == kernel.virtual_table || held == 0) return slots[place];
    }
    return slots[first];
  }

  static inline std::array<std::atomic<std::uintptr_t>, kPlaces + kTries> slots;
};

std::span<const std::int32_t> FilterSizesOf(const KernelContext& context,
                                            std::size_t count) {
  // Such a kernel has these sizes in the host's memory, also on a GPU.
  return {data_of(&input_of(&context, 1)), count};
}

std::optional<KnownProducts::Shapes> ShapesOf(const KernelContext& context,
                                              KnownProducts::Needs needs) {
  constexpr std::size_t kWordsOfShape = 2;
  constexpr std::size_t kFilterWord = 3 * kWordsOfShape;
  KnownProducts::Shapes shapes{};
  for (std::size_t i = 0; i < needs.inputs; ++i) {
    const InputTensor& input = input_of(&context, static_cast<int>(i));
    const std::size_t bytes =
        std::size_t{input.rank} * (input.form == InputTensor::kShort ? 2 : 4);
    if (input.form > InputTensor::kLong || bytes > input.sizes.size())
      return std::nullopt;
    // The bytes behind the last size can be anything.
    InputTensor plain{
        .type = input.type, .rank = input.rank, .form = input.form};
    std::memcpy(plain.sizes.data(), input.sizes.data(), bytes);
    std::memcpy(&shapes[i * kWordsOfShape], &plain,
                kWordsOfShape * sizeof shapes[0]);
  }
  if (needs.filter_sizes == 0) return shapes;
  if (std::cmp_not_equal(input_of(&context, 1).elements, needs.filter_sizes))
    return std::nullopt;
  const auto sizes = FilterSizesOf(context, needs.filter_sizes);
  static_assert(Sizes::kMaxRank * sizeof sizes[0] <=
                sizeof shapes - kFilterWord * sizeof shapes[0]);
  std::memcpy(&shapes[kFilterWord], sizes.data(), sizes.size_bytes());
  return shapes;
}

// It is never destroyed, as kernels run until the process ends.
KnownProducts& Known() {
  static auto& known = *new KnownProducts;
  return known;
}

// The description is "name:Type#shape=(...)#".
template <typename String>
std::optional<Product> ReadKernel(const Describers<String>& describe,
                                  const OpKernel& kernel,
                                  const KernelContext& context) {
  const String description = describe.kernel(&kernel, context, true);
  const auto text = static_cast<std::string_view>(description);
  const std::string_view name = text.substr(0, text.find('#'));
  TensorFlowOp op{name.substr(name.rfind(':') + 1), text.substr(name.size())};
  if (!IsTensorFlowProduct(op.type)) {
    OtherKernels::Add(kernel);
    return std::nullopt;
  }
  if (kernel.properties->node.virtual_table != node_table) return std::nullopt;
  const String attributes = describe.attributes(kernel.properties->node);
  op.attributes = static_cast<std::string_view>(attributes);
  // A backward convolution also has the output's gradient.
  const bool is_backward = op.type.find("Backprop") != std::string_view::npos;
  const KnownProducts::Needs needs{is_backward ? 3U : 2U, CountFilterSizes(op)};
  if (needs.filter_sizes > 0) {
    for (const std::int32_t size : FilterSizesOf(context, needs.filter_sizes))
      op.filter_sizes.Append(size);
  }
  const std::optional<Product> product = ProductOf(op);
  // A faulty graph can have fewer inputs, and asking for those would abort.
  if (!product ||
      std::cmp_less(std::ranges::count(op.shapes, '['), needs.inputs))
    return product;
  if (const auto shapes = ShapesOf(context, needs))
    Known().Add(kernel.properties, needs, *shapes, *product);
  return product;
}

std::optional<Product> FindProduct(const OpKernel& kernel,
                                   const KernelContext& context) {
  if (const std::optional<Product> known = Known().Find(
          kernel.properties,
          [&](KnownProducts::Needs needs) { return ShapesOf(context, needs); }))
    return known;
  return describers.kernel != nullptr
             ? ReadKernel(describers, kernel, context)
             : ReadKernel(old_describers, kernel, context);
}

[[gnu::noinline]] void ComputeAndNote(Compute compute, Device* device,
                                      OpKernel* kernel,
                                      KernelContext* context) {
  const std::uint32_t window = AnyThreadWriter::RecordingWindow();
  const std::optional<Product> product =
      NoThrow([&] { return FindProduct(*kernel, *context); });
  const std::int64_t start_ns = WallNs();
  compute(device, kernel, context);
  if (product && window != collector_protocol::kNoWindow)
    WriteNote(window, *product, start_ns);
}

// A device has one of these classes' `Compute`.
constexpr auto kComputers = std::to_array<std::string_view>(
    {"6Device", "16ThreadPoolDevice", "13BaseGPUDevice", "15PluggableDevice"});
constexpr auto kDevices = std::to_array<std::string_view>(
    {"16ThreadPoolDevice", "22GPUCompatibleCPUDevice", "9GPUDevice",
     "15PluggableDevice"});
std::array<Compute, kComputers.size()> originals;

template <std::size_t Computer>
void OnCompute(Device* device, OpKernel* kernel, KernelContext* context) {
  if (!notes_kernels.load(std::memory_order_relaxed) ||
      OtherKernels::Has(*kernel))
    return originals[Computer](device, kernel, context);
  ComputeAndNote(originals[Computer], device, kernel, context);
}

constexpr std::array<Compute, kComputers.size()> kReplacements = {
    OnCompute<0>, OnCompute<1>, OnCompute<2>, OnCompute<3>};

template <typename String>
bool FindDescribers(void* library, const std::string& abi,
                    Describers<String>& found) {
  return FindFunction(library,
                      ("_ZNK10tensorflow8OpKernel11TraceString" + abi +
                       "ERKNS_15OpKernelContextEb")
                          .c_str(),
                      found.kernel) &&
         FindFunction(
             library,
             ("_ZN10tensorflow14SummarizeAttrs" + abi + "ERKNS_7NodeDefE")
                 .c_str(),
             found.attributes);
}

// Empty if the library has no such class.
std::span<void*> VirtualTableOf(void* library, std::string_view name) {
  void* const table =
      dlsym(library, ("_ZTVN10tensorflow" + std::string(name) + "E").c_str());
  Dl_info info{};
  void* symbol = nullptr;
  if (table == nullptr || dladdr1(table, &info, &symbol, RTLD_DL_SYMENT) == 0 ||
      symbol == nullptr)
    return {};
  return {static_cast<void**>(table),
          static_cast<const ElfW(Sym)*>(symbol)->st_size / sizeof(void*)};
}

bool StandInDevices(const char* path) {
  void* const library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr ||
      !(FindDescribers(library, "B5cxx11", describers) ||
        (describers.kernel == nullptr &&
         FindDescribers(library, "", old_describers))) ||
      !FindFunction(library, "_ZNK10tensorflow15OpKernelContext5inputEi",
                    input_of) ||
      !FindFunction(library, "_ZNK10tensorflow6Tensor4dataEv", data_of))
    return false;
  // An object points behind the table's offset and its type.
  const std::span<void*> of_nodes = VirtualTableOf(library, "7NodeDef");
  if (of_nodes.size() <= 2) return false;
  node_table = static_cast<const void*>(&of_nodes[2]);
  // In older releases, the tables point to this library's copy of an inline
  // function.
  void* const bindings = OpenLoadedLibrary("_pywrap_tensorflow_internal");
  for (std::size_t i = 0; i < kComputers.size(); ++i) {
    FindFunction(bindings != nullptr ? bindings : library,
                 ("_ZN10tensorflow" + std::string(kComputers[i]) +
                  "7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE")
                     .c_str(),
                 originals[i]);
  }
  bool stands = false;
  for (const std::string_view device : kDevices) {
    for (void*& slot : VirtualTableOf(library, device)) {
      for (std::size_t i = 0; i < kComputers.size(); ++i) {
        if (slot != nullptr && slot == reinterpret_cast<void*>(originals[i]))
          stands |=
              OverwriteSlot(&slot, reinterpret_cast<void*>(kReplacements[i]));
      }
    }
  }
  return stands;
}

}  // namespace

std::unique_ptr<Source> MakeTensorFlowSource(const AgentLink& link,
                                             const char* library_path) {
  static const bool kStands = StandInDevices(library_path);
  if (!kStands) return nullptr;
  return std::make_unique<NoteSwitch>(
      link, [](bool is_on) { notes_kernels.store(is_on); });
}

}  // namespace products

extern "C" int tfprof_follow_tensorflow_products(const char* path) noexcept {
  return WithSession([&](Session& session) {
    return session.sources().Add("tensorflow products", path);
  });
}

}  // namespace tfprof::collector
