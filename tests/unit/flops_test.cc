// From an op's shapes to the share of a GPU's peak, and the findings about it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/job/gpu_peaks.h"
#include "base/arithmetic/tensorflow_products.h"
#include "proto/hlo.pb.h"
#include "report/text/text_report.h"
#include "tests/unit/analysis_support.h"
#include "trace/read/torch_json/op_arguments.h"
#include "trace/read/xspace/hlo_products.h"

namespace tfprof::flops_test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kV100 = "Tesla V100-SXM2-16GB";
constexpr const char* kA100 = "NVIDIA A100-SXM4-80GB";
constexpr const char* kTensorKernel = "ampere_fp16_s16816gemm_fp16_128x128_tn";

Product Matrix(NumberType type, std::uint64_t m, std::uint64_t k,
               std::uint64_t n) {
  Product product{.type = type, .m = m, .k = k, .n = n};
  product.CountPasses(1);
  product.CheckRow(static_cast<std::int64_t>(n));
  return product;
}

// Ops that each launch one kernel, which starts when the one before has ended.
class GpuJob {
 public:
  struct Op {
    std::optional<Product> product;
    std::string kernel;
    double ms;
  };

  explicit GpuJob(const std::string& gpu) { host_.Gpu(gpu); }

  GpuJob& Steps(int count, const std::vector<Op>& ops, double gap_ms = 0) {
    for (int i = 0; i < count; ++i) {
      const double start = now_;
      for (const Op& op : ops) {
        Call(op.product, now_, now_ + 0.01);
        host_.Kernel(op.kernel, now_ + 0.005, now_ + 0.005 + skew_ms,
                     now_ + 0.005 + skew_ms + op.ms);
        now_ += op.ms + gap_ms;
      }
      host_.Step(0, ++steps_, start, now_);
    }
    return *this;
  }

  void Call(const std::optional<Product>& product, double start, double end) {
    host_.Torch(ring::TorchOpBody::Kind::kOp, "aten::mm", start, end, "Net.fc");
    if (!product) return;
    product_note::Buffer buffer;
    host_.Typed(0, EventKind::kNote,
                std::string(product_note::TextOf(
                    *product, std::llround((end - start) * 1e6), buffer)),
                start, start);
  }

  analysis::Run Run() { return AnalyseFiles({host_.Bytes()}); }
  summary::Summary Analyse() { return Run().summary; }

  double skew_ms = 0;

 private:
  RecordedHost host_;
  double now_ = 1;
  std::uint64_t steps_ = 0;
};

std::vector<std::string> KindsOf(const summary::Summary& summary) {
  std::vector<std::string> kinds;
  for (const summary::Finding& each : summary.findings())
    kinds.push_back(each.kind());
  return kinds;
}

Product Half() { return Matrix(NumberType::kFloat16, 8192, 4096, 4096); }
Product Single() { return Matrix(NumberType::kFloat32, 8192, 4096, 4096); }

TEST(Utilisation, IsTheStepsShareOfThePeakForItsTypes) {
  // A skewed clock puts kernels ahead of their launches.
  for (const double skew_ms : {0.0, -0.008}) {
    GpuJob job(kA100);
    job.skew_ms = skew_ms;
    const summary::Summary summary =
        job.Steps(4, {{{}, "softmax", 1},
                      {Half(), kTensorKernel, 1},
                      {Single(), "cutlass_80_tensorop_s1688gemm", 2}})
            .Analyse();
    const summary::Analysis& analysis = summary.analysis();
    EXPECT_EQ(analysis.flops_per_step(), 2 * Half().flops);
    EXPECT_NEAR(analysis.model_flops_utilisation(),
                (Half().flops / 312e12 + Half().flops / 156e12) / 4e-3, 1e-3);
    EXPECT_EQ(summary.ranks(0).model_flops_utilisation(),
              analysis.model_flops_utilisation());
    EXPECT_EQ(analysis.layers(0).flops(), 2 * Half().flops);
    EXPECT_NEAR(analysis.kernels(0).flops_per_second(), Half().flops / 2e-3,
                1e6);
    EXPECT_EQ(analysis.products(1).shape(), "[8192,4096] x [4096,4096]");
    EXPECT_NEAR(analysis.products(1).share_of_peak(), 0.881, 1e-3);
    EXPECT_THAT(KindsOf(summary), IsEmpty());
    EXPECT_THAT(report::ShortAnswer(summary),
                Contains(HasSubstr("Each GPU runs at 66% of its peak")));
  }
}

TEST(Utilisation, IsUnknownForAnUnknownGpu) {
  const summary::Summary summary =
      GpuJob("NVIDIA Z9").Steps(3, {{Single(), "sgemm", 20}}).Analyse();
  EXPECT_EQ(summary.analysis().flops_per_step(), Single().flops);
  EXPECT_FALSE(summary.analysis().has_model_flops_utilisation());
  EXPECT_FALSE(summary.analysis().products(0).has_share_of_peak());
  EXPECT_EQ(summary.analysis().no_utilisation(),
            "the peak of NVIDIA Z9 is unknown");
  EXPECT_THAT(KindsOf(summary), IsEmpty());
}

TEST(Utilisation, IsUnknownIfProductsLackTheirShapes) {
  const summary::Analysis analysis =
      GpuJob(kA100)
          .Steps(3, {{Half(), kTensorKernel, 3}, {{}, "flash_fwd_kernel", 1}})
          .Analyse()
          .analysis();
  EXPECT_FALSE(analysis.has_flops_per_step());
  EXPECT_FALSE(analysis.has_model_flops_utilisation());
  EXPECT_THAT(analysis.no_utilisation(), HasSubstr("no shapes for 25%"));
}

TEST(Products, TakeBoundedRoomIfTheirShapesKeepChanging) {
  GpuJob job(kA100);
  double flops = 0;
  for (std::uint64_t step = 0; step < 10; ++step) {
    std::vector<GpuJob::Op> ops;
    for (std::uint64_t i = 1; i <= 600; ++i) {
      const Product one = Matrix(NumberType::kFloat16, 600 * step + i, 64, 64);
      ops.push_back({one, kTensorKernel, 0.1});
      flops += one.flops / 10;
    }
    job.Steps(1, ops);
  }
  const analysis::Run run = job.Run();
  EXPECT_NEAR(run.summary.analysis().flops_per_step(), flops, 1);
  EXPECT_EQ(run.profile.products.Rows().size(), 257);
  EXPECT_EQ(run.summary.analysis().products(0).shape(), "(other shapes)");
}

TEST(Products, CountTheInnerCallOfAnOpThatAutocastRepeats) {
  GpuJob job(kV100);
  job.Call(Single(), 0.999, 1.02);
  const summary::Analysis analysis =
      job.Steps(1, {{Half(), "volta_h884gemm", 3}}).Analyse().analysis();
  ASSERT_EQ(analysis.products_size(), 1);
  EXPECT_EQ(analysis.products(0).type(), "float16");
}

TEST(IdleTensorCores, AreFoundInLargePlainProducts) {
  const summary::Summary volta =
      GpuJob(kV100).Steps(3, {{Single(), "volta_sgemm_128x64", 20}}).Analyse();
  ASSERT_THAT(KindsOf(volta), ElementsAre("idle_tensor_cores"));
  EXPECT_NEAR(volta.findings(0).seconds_lost_per_step(), 0.01, 1e-6);
  EXPECT_THAT(volta.findings(0).evidence(), HasSubstr("in Net.fc."));
  EXPECT_THAT(volta.findings(0).advice(), HasSubstr("float16 with loss"));
  const summary::Summary ampere =
      GpuJob(kA100).Steps(3, {{Single(), "ampere_sgemm_128x64", 16}}).Analyse();
  ASSERT_THAT(KindsOf(ampere), ElementsAre("idle_tensor_cores"));
  EXPECT_THAT(ampere.findings(0).advice(), HasSubstr("allow TF32"));
  EXPECT_NEAR(ampere.analysis().peak_flops_per_second(), 19.5e12, 1e3);
}

TEST(IdleTensorCores, AreNotBlamedWhereTheyWouldGainLittle) {
  const auto kinds = [](const char* gpu, const std::vector<GpuJob::Op>& ops,
                        double gap_ms = 0) {
    return KindsOf(GpuJob(gpu).Steps(3, ops, gap_ms).Analyse());
  };
  EXPECT_THAT(kinds("Tesla P100-PCIE-16GB", {{Single(), "sgemm", 40}}),
              IsEmpty());
  EXPECT_THAT(kinds(kV100, {{Single(), "sgemm", 20}, {{}, "gather", 90}}),
              IsEmpty());
  EXPECT_THAT(kinds(kV100, {{Matrix(NumberType::kFloat32, 1 << 20, 16, 16),
                             "sgemm", 1}}),
              IsEmpty());
  const GpuJob::Op brief = {Matrix(NumberType::kFloat32, 1024, 1024, 1024),
                            "sgemm", 0.2};
  EXPECT_THAT(kinds(kV100, std::vector(50, brief), 0.1),
              ElementsAre("launch_bound"));
}

TEST(UnalignedSizes, AreFoundOnlyWhereTheyAreSlow) {
  const Product odd = Matrix(NumberType::kFloat16, 8192, 768, 50257);
  const auto analyse = [&](double ms) {
    return GpuJob(kA100)
        .Steps(3,
               {{Half(), kTensorKernel, 1.1}, {odd, "cutlass_gemm_align1", ms}})
        .Analyse();
  };
  const summary::Summary slow = analyse(8);
  ASSERT_THAT(KindsOf(slow), ElementsAre("unaligned_sizes"));
  EXPECT_NEAR(slow.findings(0).seconds_lost_per_step(),
              8e-3 - odd.flops / Half().flops * 1.1e-3, 1e-6);
  EXPECT_THAT(slow.findings(0).advice(), HasSubstr("50257 to 50264"));
  EXPECT_THAT(KindsOf(analyse(3)), IsEmpty());
}

TEST(PageableCopies, AreFoundIfLargeAndNotHidden) {
  const auto kinds = [](const std::string& details, double kernel_start) {
    SpaceBuilder space;
    for (int step = 0; step < 3; ++step) {
      const double at = 20.0 * step;
      space.Add(0, "main", "train", at, at + 20, {{"step_num", step + 1}});
      space.Add(0, "Stream #1", "MemcpyHToD", at, at + 1.5,
                {{"memcpy_details", details}});
      space.Add(0, "Stream #2", "work", at + kernel_start, at + 20);
    }
    return KindsOf(AnalyseFiles({space.Bytes()}).summary);
  };
  const std::string pageable = "kind_src:pageable kind_dst:device size:9000000";
  EXPECT_THAT(kinds(pageable, 1.5), ElementsAre("pageable_copies"));
  EXPECT_THAT(kinds(pageable, 0), IsEmpty());
  EXPECT_THAT(kinds("kind_src:pinned size:9000000", 1.5), IsEmpty());
  EXPECT_THAT(kinds("kind_src:pageable size:900", 1.5), IsEmpty());
}

TEST(GpuPeaks, GoByTheDriversName) {
  const auto peak = [](const char* name, std::uint32_t multiprocessors = 0) {
    const auto* peaks = analysis::FindGpuPeaks(name, multiprocessors);
    return peaks != nullptr ? peaks->float16 : 0;
  };
  EXPECT_EQ(peak(kV100, 80), 125);
  EXPECT_EQ(peak("Tesla V100-PCIE-32GB"), 112);
  EXPECT_EQ(peak("Tesla V100S-PCIE-32GB"), 130);
  EXPECT_EQ(peak("NVIDIA H100 80GB HBM3", 132), 989.5);
  EXPECT_EQ(peak("NVIDIA H100 PCIe", 114), 756.5);
  EXPECT_EQ(peak("NVIDIA L40S"), 362);
  for (const char* name : {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", "GRID A100-4C",
                           "NVIDIA A10G", "NVIDIA RTX A4000", ""})
    EXPECT_EQ(peak(name), 0) << name;
  EXPECT_EQ(peak(kA100, 42), 0);
}

TEST(TorchProducts, GoByRowsInMemoryForTheirAlignment) {
  const auto unaligned = [](const char* sizes, const char* strides) {
    return trace::torch_json::ProductOf(
               "aten::mm", {R"(["c10::Half", "c10::Half"])", sizes, strides})
        .value_or(Product{.unaligned_size = 1})
        .unaligned_size;
  };
  // A weight's gradient sums over 1001 samples, which does no harm.
  EXPECT_EQ(unaligned("[[64, 1001], [1001, 32]]", "[[1, 64], [32, 1]]"), 0);
  EXPECT_EQ(unaligned("[[64, 1001], [1001, 32]]", "[[1001, 1], [32, 1]]"),
            1001);
  EXPECT_EQ(unaligned("[[64, 32], [32, 1001]]", "[[32, 1], [1, 32]]"), 1001);
}

TEST(TorchProducts, CountOnlyTheGradientsThatAreWanted) {
  const auto flops = [](const std::string& wanted) {
    const std::string values =
        R"(["", "", "", "[0]", "[1, 1]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "4", ")" +
        wanted + "\"]";
    return trace::torch_json::ProductOf(
               "aten::convolution_backward",
               {R"(["float", "float", "float", "", "", "", "", "", "", "", ""])",
                "[[2, 16, 9, 9], [2, 8, 9, 9], [16, 2, 3, 3]]", "", values})
        .value_or(Product())
        .flops;
  };
  EXPECT_EQ(flops("[False, True, True]"), 2 * 2 * 81 * 16 * 2 * 9);
  EXPECT_EQ(flops("[True, True, False]"), 2 * 2 * 2 * 81 * 16 * 2 * 9);
}

TEST(TensorFlowProducts, FollowTheirAttributes) {
  const auto flops = [](const TensorFlowOp& op) {
    return ProductOf(op).value_or(Product()).flops;
  };
  constexpr const char* kSame = "(float[32,64];float[32,64])";
  EXPECT_EQ(flops({"MatMul", kSame, "transpose_a=true, transpose_b=false"}),
            2 * 64 * 32 * 64);
  EXPECT_EQ(flops({"_MklMatMul", kSame, "transpose_a=false, transpose_b=true"}),
            2 * 32 * 64 * 32);
  EXPECT_EQ(flops({"BatchMatMulV2", "(half[5,1,2,3];half[7,3,4])"}),
            2 * 35 * 2 * 3 * 4);
  EXPECT_EQ(flops({"Einsum", "(float[5,7,3];float[3,2,4])",
                   R"(N=2, equation="...c,cde->...de")"}),
            2 * 35 * 3 * 8);
  EXPECT_EQ(flops({"_FusedConv2D", "(float[2,6,9,9];float[3,3,3,8];float[8])",
                   R"(data_format="NCHW", dilations=[1, 1, 1, 1], )"
                   R"(explicit_paddings=[0, 0, 0, 0, 1, 1, 0, 0], )"
                   R"(padding="EXPLICIT", strides=[1, 1, 2, 1])"}),
            2 * (2 * 5 * 7) * 9 * 3 * 8);
  for (const char* type : {"SparseTensorDenseMatMul", "ConjugateTranspose"})
    EXPECT_FALSE(IsTensorFlowProduct(type));
  EXPECT_EQ(flops({"Conv2D", "(;float[0,0,0,0]", "strides=["}), 0);
}

// A program of calls to NVIDIA's libraries, as XLA makes it for a GPU.
class GpuProgram {
 public:
  using Dimensions = std::vector<std::int64_t>;

  hlo::Program::Instruction& Call(const std::string& name,
                                  const std::string& target,
                                  const std::vector<Dimensions>& operands,
                                  const Dimensions& result) {
    std::vector<std::uint64_t> ids;
    ids.reserve(operands.size());
    for (const Dimensions& each : operands) ids.push_back(Add(each).id());
    hlo::Program::Instruction& call = Add(result);
    call.set_name(name);
    call.set_opcode("custom-call");
    call.set_custom_call_target(target);
    call.mutable_operand_ids()->Assign(ids.begin(), ids.end());
    return call;
  }

  void AddTo(std::uint64_t id, trace::HloProducts& products) const {
    for (const auto& each : computation_.instructions()) products.Add(each);
    products.EndComputation(1);
    products.EndProgram(id, "jit_step");
  }

  // The planes of two XSpace files add up.
  std::string SpaceBytes() const {
    hlo::Program program;
    program.mutable_module()->set_name("jit_step");
    *program.mutable_module()->add_computations() = computation_;
    xspace::Space space;
    xspace::Plane& plane = *space.add_planes();
    plane.set_name("/host:metadata");
    (*plane.mutable_event_metadata())[5].add_stats()->set_bytes_value(
        program.SerializeAsString());
    return space.SerializeAsString();
  }

 private:
  hlo::Program::Instruction& Add(const Dimensions& dimensions) {
    hlo::Shape shape;
    shape.set_element_type(16);
    shape.mutable_dimensions()->Assign(dimensions.begin(), dimensions.end());
    hlo::Program::Instruction& added = *computation_.add_instructions();
    added.set_id(computation_.instructions_size());
    added.set_shape(shape.SerializeAsString());
    return added;
  }

  hlo::Program::Computation computation_;
};

TEST(XlaProducts, AreReadFromCallsOfLibraries) {
  GpuProgram program;
  program.Call("gemm", "__cublas$gemm", {{6, 32, 8}, {6, 32, 16}}, {6, 8, 16});
  program.Call("attend", "__cudnn$fmhaSoftmax",
               {{2, 100, 4, 64}, {2, 50, 4, 64}}, {2, 4, 100, 64});
  hlo::Program::Instruction& gradient =
      program.Call("gradient", "__cudnn$convBackwardInput",
                   {{2, 5, 16}, {3, 8, 16}}, {2, 10, 8});
  hlo::ConvolutionAxes& axes = *gradient.mutable_convolution_axes();
  axes.set_input_feature(2);
  axes.set_output_feature(2);
  axes.add_input_spatial(1);
  axes.add_output_spatial(1);
  hlo::Window::Axis& axis = *gradient.mutable_window()->add_axes();
  axis.set_size(3);
  axis.set_stride(2);
  axis.set_window_dilation(1);
  trace::HloProducts products;
  program.AddTo(1, products);
  const auto flops = [&](const char* name, std::uint64_t id = 0) {
    const Product* product = products.Find(id, "jit_step", name);
    return product != nullptr ? product->flops : 0;
  };
  EXPECT_EQ(flops("gemm"), 2 * 6 * 8 * 32 * 16);
  EXPECT_EQ(flops("attend"), 4 * 8 * 100 * 50 * 64);
  // The filter's last element meets padding once.
  EXPECT_EQ(flops("gradient"), 2 * 2 * 8 * 16 * 14);

  GpuProgram recompiled;
  recompiled.Call("gemm", "__cublas$gemm", {{4, 2}, {2, 3}}, {4, 3});
  recompiled.AddTo(2, products);
  EXPECT_EQ(flops("gemm"), 0);
  EXPECT_EQ(flops("gemm", 2), 2 * 4 * 2 * 3);
}

TEST(XlaProducts, CountOnceForEachRunOfTheirKernels) {
  GpuProgram program;
  program.Call("gemm", "__cublas$gemm", {{64, 32}, {32, 16}}, {64, 16});
  SpaceBuilder space;
  space.Add(0, "main", "train", 0, 10, {{"step_num", 1}});
  double now = 0;
  for (const char* kernel :
       {"sgemm", "splitKreduce", "sgemm", "splitKreduce", "fusion", "sgemm"}) {
    space.Add(0, "Stream #1", kernel, now, now + 1,
              {{"xla_module", "jit_step"},
               {"xla_op", kernel[0] == 'f' ? "fusion" : "gemm"}});
    ++now;
  }
  const summary::Analysis analysis =
      AnalyseFiles({space.Bytes() + program.SpaceBytes()}).summary.analysis();
  EXPECT_EQ(analysis.flops_per_step(), 3 * 2 * 64 * 32 * 16);
  EXPECT_DOUBLE_EQ(analysis.products(0).seconds(), 5e-3);
}

}  // namespace
}  // namespace tfprof::flops_test
