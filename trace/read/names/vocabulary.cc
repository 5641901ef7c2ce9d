#include "trace/read/names/vocabulary.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <initializer_list>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace tfprof::trace {
namespace {

using Texts = std::initializer_list<absl::string_view>;

bool StartsWithAny(absl::string_view name, Texts prefixes) {
  return std::ranges::any_of(prefixes, [&](absl::string_view prefix) {
    return absl::StartsWith(name, prefix);
  });
}

bool IsAny(absl::string_view name, Texts names) {
  return std::ranges::find(names, name) != names.end();
}

Meaning OfTensorFlowOp(absl::string_view type) {
  if (StartsWithAny(type, {"IteratorGetNext", "MultiDeviceIteratorGetNext"}))
    return {Kind::kInputWait, true};
  if (StartsWithAny(type, {"CollectiveReduce", "CollectiveGather",
                           "CollectiveBcast", "CollectiveAllToAll"}))
    return {Kind::kCollective, true};
  // A call's ops run on other threads, so its time is not its own.
  if (IsAny(type, {"StatefulPartitionedCall", "PartitionedCall", "RemoteCall",
                   "While", "StatelessWhile", "If", "StatelessIf", "Case",
                   "StatelessCase", "_XlaRun", "XlaLaunch"}) ||
      absl::StartsWith(type, "__"))
    return {Kind::kCall};
  return {Kind::kOp, true};
}

Meaning OfUnstated(absl::string_view name) {
  // Release 0.1 stated no kind for these two events of its own.
  if (name == "Python GC") return {Kind::kGarbageCollection};
  if (name == "torch.compile" ||
      StartsWithAny(name, {"backend_compile", "lower_sharding_computation",
                           "trace_to_jaxpr", "PjRtCpuClient::Compile",
                           "TfrtCpuClient::Compile",
                           "CpuCompiler::", "XlaCompile", "XlaPassPipeline"}))
    return {Kind::kCompilation};
  if (absl::StartsWith(name, "end: ")) return {Kind::kOpEnd};
  if (name == "TFE_DeleteTensorHandle") return {Kind::kRelease};
  if (name == "Iterator::Root") return {Kind::kInputWork};
  if (IsAny(name, {"IteratorGetNextOp::DoCompute",
                   "IteratorGetNextAsOptionalOp::DoCompute"}))
    return {Kind::kInputWait};
  if (IsAny(name, {"MemoryAllocation", "MemoryDeallocation"}))
    return {Kind::kAllocation};
  const std::optional<absl::string_view> type = TensorFlowType(name);
  return type ? OfTensorFlowOp(*type) : Meaning{Kind::kRange};
}

Meaning OfTorchEvent(Kind stated, absl::string_view name) {
  if (absl::StartsWith(name, "enumerate(DataLoader)#"))
    return {Kind::kInputWait};
  if (absl::EndsWith(name, "(dynamo_timed)")) return {Kind::kCompilation};
  if (StartsWithAny(name, {"gloo:", "mpi:", "ucc:"}))
    return {Kind::kCollective, true};
  // An op outside any namespace is a function of autograd's or the script's.
  const bool may_wait =
      !absl::StrContains(name, "::") ||
      StartsWithAny(name, {"c10d", "_c10d", "torch::distributed"});
  return {stated == Kind::kOp && may_wait ? Kind::kCall : stated, true};
}

}  // namespace

std::optional<absl::string_view> TensorFlowType(absl::string_view name) {
  const std::size_t colon = name.find(':');
  if (colon == absl::string_view::npos || colon != name.rfind(':') ||
      absl::StrContains(name, ' ')) {
    return std::nullopt;
  }
  const absl::string_view type = name.substr(colon + 1);
  if (type.empty() || !(absl::ascii_isupper(type[0]) || type[0] == '_'))
    return std::nullopt;
  return type;
}

absl::string_view EagerOpIn(absl::string_view name) {
  // Waits for input and collectives have events of their own.
  return absl::ConsumePrefix(&name, "EagerLocalExecute: ") &&
                 OfTensorFlowOp(name).kind == Kind::kOp
             ? name
             : "";
}

Meaning WithName(Meaning stated, absl::string_view name) {
  if (stated.kind == Kind::kUnstated) return OfUnstated(name);
  if (stated.counts_as_op) return OfTorchEvent(stated.kind, name);
  if (stated.kind == Kind::kKernel &&
      absl::StartsWithIgnoreCase(absl::StripPrefix(name, "void "), "nccl"))
    return {Kind::kCollectiveKernel};
  return stated;
}

Kind WithStat(Kind kind, absl::string_view key, absl::string_view text) {
  if (key == "tf_function_call" && absl::StartsWith(text, "traced"))
    return Kind::kTracingCall;
  if (key != "hlo_op") return kind;
  if (StartsWithAny(text,
                    {"all-reduce", "all-gather", "all-to-all", "reduce-scatter",
                     "collective-permute", "collective-broadcast",
                     "ragged-all-to-all", "psum", "pmax", "pmin", "ppermute",
                     "all_gather", "all_to_all", "reduce_scatter"}))
    return Kind::kCollective;
  return StartsWithAny(text, {"while", "call", "conditional"}) ? Kind::kCall
                                                               : Kind::kOp;
}

bool IsCallOf(absl::string_view name, absl::string_view module) {
  return absl::ConsumePrefix(&name, module) &&
         (name.empty() || absl::StartsWith(name, " ("));
}

void SetMeaning(Meaning stated, wire::EventType& type) {
  Meaning meaning = WithName(stated, type.name());
  for (const wire::EventType::Stat& stat : type.stats()) {
    if (stated.kind == Kind::kUnstated)
      meaning.kind = WithStat(meaning.kind, stat.key(), stat.text());
    if (meaning.kind == Kind::kRange && stat.key() == "module" &&
        IsCallOf(type.name(), stat.text()))
      meaning.kind = Kind::kLayer;
  }
  meaning.StoreIn(*type.mutable_meaning());
}

Kind KindOfGpuWork(absl::string_view name) {
  if (StartsWithAny(name, {"MemcpyHToD", "MemcpyH2D"})) return Kind::kUpload;
  if (absl::StartsWith(name, "Memcpy")) return Kind::kCopy;
  if (absl::StartsWith(name, "Memset")) return Kind::kMemset;
  return WithName({Kind::kKernel}, name).kind;
}

KernelWork WorkOfKernel(absl::string_view name) {
  // FBGEMM's kernels are of embeddings, whatever their namespace says.
  const std::string lower = absl::StrReplaceAll(
      absl::AsciiStrToLower(name.substr(0, 200)), {{"fbgemm", ""}});
  const auto has_any = [&](Texts parts) {
    return std::ranges::any_of(parts, [&](absl::string_view part) {
      return absl::StrContains(lower, part);
    });
  };
  if (has_any({"sgemm", "cgemm", "scudnn", "gemmsn_", "_simt_", "_ffma"}))
    return KernelWork::kPlainProduct;
  return has_any({"gemm",       "matmul",    "nvjet",
                  "xmma",       "884cudnn",  "1688cudnn",
                  "16816cudnn", "fprop",     "dgrad",
                  "wgrad",      "convolve",  "cijk_",
                  "flash_fwd",  "flash_bwd", "flashattn",
                  "fmha",       "sdpa",      "triton_tem_",
                  "attn_fwd",   "attn_bwd",  "paged_attention",
                  "fused_moe",  "marlin"})
             ? KernelWork::kProduct
             : KernelWork::kOther;
}

std::uint64_t PageableBytesIn(absl::string_view details) {
  const std::size_t size = details.find("size:");
  if (size == absl::string_view::npos ||
      !absl::StrContains(details, "kind_src:pageable"))
    return 0;
  details.remove_prefix(size + absl::string_view("size:").size());
  std::uint64_t bytes = 0;
  std::from_chars(details.data(), details.data() + details.size(), bytes);
  return bytes;
}

Meaning OfNvtxRange(absl::string_view name, bool has_domain) {
  if (has_domain) return {Kind::kLibraryRange};
  return absl::StartsWith(name, "aten::") ||
                 absl::StartsWith(name, "autograd::")
             ? Meaning{Kind::kOp, true}
             : Meaning{Kind::kAnnotation, absl::StrContains(name, "::")};
}

ExchangeOp ExchangeOpOf(absl::string_view name) {
  using Op = ExchangeOp;
  std::string letters;
  for (const char c : name.substr(0, 200)) {
    if (absl::ascii_isalpha(c)) letters += absl::ascii_tolower(c);
  }
  // NCCL's kernel for sends and receives also runs all-to-alls.
  constexpr auto kWords = std::to_array<std::pair<const char*, Op>>(
      {{"sendrecv", Op::kUnknown},
       {"reducescatter", Op::kReduceScatter},
       {"allreduce", Op::kAllReduce},
       {"collectivereduce", Op::kAllReduce},
       {"psum", Op::kAllReduce},
       {"pmax", Op::kAllReduce},
       {"pmin", Op::kAllReduce},
       {"allgather", Op::kAllGather},
       {"collectivegather", Op::kAllGather},
       {"alltoall", Op::kAllToAll},
       {"barrier", Op::kBarrier},
       {"broadcast", Op::kBroadcast},
       {"bcast", Op::kBroadcast},
       {"permute", Op::kPermute},
       {"reduce", Op::kReduce},
       {"gather", Op::kGather},
       {"scatter", Op::kScatter},
       {"send", Op::kSend},
       {"recv", Op::kReceive}});
  for (const auto& [word, op] : kWords) {
    if (absl::StrContains(letters, word)) return op;
  }
  return Op::kUnknown;
}

ExchangeOp ExchangeOpOf(const Event& event) {
  if (event.exchange != nullptr && event.exchange->xla != nullptr)
    return event.exchange->xla->op;
  if (event.kind == Kind::kCollectiveKernel) {
    // PyTorch and XLA know better than the kernel's name what it is for.
    const ExchangeOp op = ExchangeOpOf(
        absl::StartsWith(event.op, "nccl:") ? event.op : event.instruction);
    return op != ExchangeOp::kUnknown
               ? op
               : ExchangeOpOf(event.name.substr(0, event.name.find('(')));
  }
  return ExchangeOpOf(TensorFlowType(event.name).value_or(event.name));
}

GpuCallRole RoleOfGpuCall(absl::string_view name) {
  if (absl::StrContains(name, "Launch")) return GpuCallRole::kLaunch;
  if (absl::StrContains(name, "Memcpy") || absl::StrContains(name, "Memset"))
    return GpuCallRole::kTransfer;
  return absl::StrContains(name, "Synchronize") ||
                 absl::StrContains(name, "Free")
             ? GpuCallRole::kWait
             : GpuCallRole::kOther;
}

bool IsLoadedAhead(absl::string_view wait) {
  return absl::StrContains(wait, "_MultiProcessingDataLoaderIter") ||
         IsAny(wait, {"input from Queue", "input from IMapIterator",
                      "input from Future"});
}

bool IsPrefetchStage(absl::string_view name) {
  return absl::StartsWith(name, "Iterator::") &&
         absl::EndsWith(name, "::Prefetch");
}

bool IsInputThread(absl::string_view name) {
  // In older releases, a step's own wait for its batch has such a thread.
  return absl::StartsWith(name, "tf_data") &&
         !absl::StartsWith(name, "tf_data_iterator_get_next");
}

bool RunsForSteps(absl::string_view name) {
  return (absl::StartsWith(name, "tf_") && !IsInputThread(name)) ||
         absl::EndsWith(name, kAcrossSteps);
}

bool IsGpuAllocator(absl::string_view name) {
  return StartsWithAny(name, {"torch cuda", "GPU_", "gpu_async"});
}

std::optional<absl::string_view> JittedFunctionOf(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, "PjitFunction(")) return std::nullopt;
  return name;
}

std::string ProgramKey(absl::string_view name) {
  constexpr std::size_t kMaxBytes = 64;
  while (absl::ConsumePrefix(&name, "jit")) {
    name.remove_prefix(std::min(name.find_first_not_of("_("), name.size()));
  }
  std::string key;
  for (const char c : name) {
    if (absl::ascii_isalnum(c) && key.size() < kMaxBytes) key += c;
  }
  return key;
}

}  // namespace tfprof::trace
