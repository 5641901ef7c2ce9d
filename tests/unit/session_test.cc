// The injected library's interface, with made-up sources and a made-up vendor.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/local_socket.h"
#include "collector/c_api.h"
#include "collector/core/session/active_session.h"
#include "collector/sources/gpu/gpu_source.h"

namespace tfprof::collector::session_test {
namespace {

namespace protocol = collector_protocol;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// What the training thread has asked of the sources.
std::vector<std::string> calls;
std::vector<std::string> TakeCalls() { return std::exchange(calls, {}); }

class Framework : public Source {
 public:
  static std::unique_ptr<Source> Make(const AgentLink& /*link*/,
                                      const char* state) {
    if (state == std::string("absent")) return nullptr;
    auto source = std::make_unique<Framework>();
    source->is_busy_ = state == std::string("busy");
    return source;
  }

  bool Start(std::uint32_t /*window*/) override {
    calls.emplace_back("framework starts");
    return is_running_ = !is_busy_;
  }
  void Stop() override {
    if (std::exchange(is_running_, false))
      calls.emplace_back("framework stops");
  }

 private:
  bool is_busy_ = false;
  bool is_running_ = false;
};

class Vendor : public gpu::VendorTracer {
 public:
  static gpu::VendorTracer& Get(const AgentLink& /*link*/) {
    static Vendor vendor;
    vendor.has_traced_ = false;
    return vendor;
  }

  void Prepare(std::uint32_t /*window*/) override {
    calls.emplace_back("gpu prepares");
  }
  bool Start(std::uint32_t /*window*/) override {
    calls.emplace_back("gpu starts");
    return has_traced_ = true;
  }
  void Stop() override {}
  bool UsesGpu() const override { return true; }
  bool IsTracing() override { return false; }
  bool HasEverTraced() const override { return has_traced_; }
  void Lend() override { calls.emplace_back("gpu is lent"); }
  void TakeBack() override { calls.emplace_back("gpu is back"); }
  std::vector<Message> TakeMessages() override { return {}; }
  void Close() override {}

 private:
  bool has_traced_ = false;
};

constexpr SourceKind kSources[] = {
    {"vendor", SourceKind::kOnAttach, gpu::MakeSource<Vendor::Get>},
    {"framework", SourceKind::kOnRequest, Framework::Make},
};

class SessionTest : public testing::Test {
 protected:
  // The agent asks for one window, of steps 3 and 4.
  void AttachWith(protocol::GpuMode mode) {
    protocol::Welcome welcome{
        .version = protocol::kVersion, .chunk_count = 4, .gpu = {mode}};
    welcome.step_windows = {1, {{{0, 3, 4}}}};
    const UniqueFd ring(memfd_create("ring", MFD_CLOEXEC));
    ASSERT_EQ(ftruncate(ring.get(), ring::View::BytesFor(4)), 0);
    const LocalListener listener = ListenLocally();
    setenv(protocol::kSocketVariable, listener.name.c_str(), 1);
    const std::jthread agent([&] {
      pollfd connection{.fd = listener.fd.get(), .events = POLLIN};
      poll(&connection, 1, 60'000);
      socket_ = AcceptLocal(listener.fd.get());
      SendPacket(socket_.get(), welcome, ring.get());
    });
    UseSources(kSources);
    ASSERT_EQ(tfprof_attach(), 1);
    tfprof_step_start(1);
  }

  void TearDown() override {
    tfprof_detach();
    unsetenv(protocol::kSocketVariable);
    calls.clear();
  }

  static void Train(int steps) {
    for (int step = 0; step < steps; ++step) {
      if (tfprof_step_end(1, 1) != 0) tfprof_step_start(1);
    }
  }

  static bool Add(const char* name, const char* state) {
    return WithSession(
        [&](Session& session) { return session.sources().Add(name, state); });
  }

  static void LendFramework(bool is_lent) {
    WithSession([&](Session& session) {
      session.sources().SetLent("framework", is_lent);
    });
  }

  std::vector<std::string> TakeNotices() const {
    std::vector<std::string> notices;
    for (protocol::Packet packet{};
         ReceivePacket(socket_.get(), packet) == Received::kPacket;) {
      if (packet.kind == protocol::PacketKind::kNotice)
        notices.emplace_back(packet.text.data());
    }
    return notices;
  }

 private:
  UniqueFd socket_;
};

TEST_F(SessionTest, SourcesPrepareAStepEarlyAndRunOnlyInTheWindow) {
  AttachWith(protocol::GpuMode::kAuto);
  ASSERT_TRUE(Add("framework", "idle"));
  EXPECT_THAT(TakeCalls(), IsEmpty());
  Train(1);
  EXPECT_THAT(TakeCalls(), ElementsAre("gpu prepares"));
  EXPECT_EQ(tfprof_has_traced_gpu(), 0);
  Train(2);
  EXPECT_THAT(TakeCalls(), ElementsAre("gpu starts", "framework starts"));
  EXPECT_EQ(tfprof_recording_window(), 1);
  Train(1);
  EXPECT_THAT(TakeCalls(), ElementsAre("framework stops"));
  EXPECT_EQ(tfprof_recording_window(), 0);
  EXPECT_EQ(tfprof_has_traced_gpu(), 1);
  EXPECT_THAT(TakeNotices(), IsEmpty());
}

TEST_F(SessionTest, ASourceAddedInAWindowStartsAtOnceOrSaysWhyNot) {
  AttachWith(protocol::GpuMode::kOff);
  Train(2);
  EXPECT_FALSE(Add("unregistered", "idle"));
  EXPECT_FALSE(Add("framework", "absent"));
  EXPECT_TRUE(Add("framework", "busy"));
  EXPECT_THAT(TakeCalls(), ElementsAre("framework starts"));
  EXPECT_THAT(TakeNotices(), ElementsAre(HasSubstr("ops are missing")));
}

TEST_F(SessionTest, ALoanHoldsForASourceThatIsAddedLater) {
  AttachWith(protocol::GpuMode::kOff);
  LendFramework(true);
  ASSERT_TRUE(Add("framework", "idle"));
  Train(2);
  EXPECT_THAT(TakeCalls(), IsEmpty());
  LendFramework(false);
  LendFramework(false);
  LendFramework(true);
  EXPECT_THAT(TakeCalls(), ElementsAre("framework starts", "framework stops"));
}

TEST_F(SessionTest, ALentGpuJoinsTheWindowWhenItIsBackAndTheGapIsReported) {
  AttachWith(protocol::GpuMode::kAuto);
  tfprof_lend_cupti(1);
  Train(2);
  EXPECT_THAT(TakeCalls(), ElementsAre("gpu is lent"));
  tfprof_lend_cupti(0);
  EXPECT_THAT(TakeCalls(), ElementsAre("gpu is back", "gpu starts"));
  EXPECT_THAT(TakeNotices(), ElementsAre(HasSubstr("GPU events are missing")));
}

}  // namespace
}  // namespace tfprof::collector::session_test

// A session never frees its writer, as any thread may still use it. Only these
// tests start several sessions, and so lose the last pointer to one.
// NOLINTNEXTLINE(readability-identifier-naming): LeakSanitizer asks for this.
extern "C" [[gnu::visibility("default")]] const char*
__lsan_default_suppressions() {
  return "leak:AnyThreadWriter::Install";
}
