#include <gtest/gtest.h>

#include "trace/read/names/vocabulary.h"

namespace tfprof::trace::kernel_names_test {
namespace {

TEST(KernelNames, TellTheProductsOfCommonExtensions) {
  for (const char* name : {"_attn_fwd", "_attn_bwd", "fused_moe_kernel",
                           "vllm::paged_attention_v1_kernel", "marlin::Marlin"})
    EXPECT_EQ(WorkOfKernel(name), KernelWork::kProduct) << name;
  EXPECT_EQ(WorkOfKernel("attn_softmax_v2"), KernelWork::kOther);
}

}  // namespace
}  // namespace tfprof::trace::kernel_names_test
