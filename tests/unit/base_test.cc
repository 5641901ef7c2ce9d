#include <gtest/gtest.h>
#include <sys/stat.h>

#include <string>

#include "base/files/compression.h"
#include "base/network/listening.h"
#include "base/network/network.h"
#include "base/os/local_socket.h"
#include "base/text/text.h"
#include "launch/job_folder/job_directory.h"
#include "launch/placement/hostlist.h"
#include "tests/unit/test_support.h"

namespace tfprof::base_test {
namespace {

TEST(ValidUtf8, KeepsGoodTextAndReplacesEachBadByte) {
  EXPECT_EQ(ValidUtf8("aé€😀"), "aé€😀");
  EXPECT_EQ(ValidUtf8("a\xFFz"), "a�z");
  EXPECT_EQ(ValidUtf8("\xE2\x82"), "��");            // Cut short.
  EXPECT_EQ(ValidUtf8("\xE0\x80\xAF"), "���");       // Overlong.
  EXPECT_EQ(ValidUtf8("\xED\xA0\x80"), "���");       // A surrogate.
  EXPECT_EQ(ValidUtf8("\xF4\x90\x80\x80"), "����");  // Past U+10FFFF.
}

TEST(SafeFileName, KeepsHostNamesAndDefusesTheRest) {
  EXPECT_EQ(SafeFileName("hal-01.ncsa_x"), "hal-01.ncsa_x");
  for (const char* name : {"", "..", "../x", "a,b", ".hidden", "ALL_HOSTS"}) {
    const std::string safe = SafeFileName(name);
    EXPECT_NE(safe, name);
    EXPECT_NE(safe[0], '.');
    EXPECT_EQ(safe.find_first_of("/,"), std::string::npos);
  }
  EXPECT_NE(SafeFileName("a/b"), SafeFileName("a,b"));
}

TEST(Text, QuotesAndCounts) {
  EXPECT_EQ(ShellQuote("logs/a-1"), "logs/a-1");
  EXPECT_EQ(ShellQuote("it's $x"), R"('it'\''s $x')");
  EXPECT_EQ(Count(1, "rank"), "1 rank");
  EXPECT_EQ(Count(100, "rank"), "100 ranks");
  EXPECT_EQ(Count(1234567, "event"), "1,234,567 events");
}

TEST(Compression, RefusesDamageAndOversize) {
  const std::string text(5000, 'x');
  std::string frame = Compress(text);
  EXPECT_EQ(Must(Decompress(frame, 5000)), text);
  EXPECT_FALSE(Decompress(frame, 4999).ok());
  frame.back() ^= 1;
  EXPECT_FALSE(Decompress(frame, 5000).ok());
}

TEST(LocalSocket, DeliversWhatAPeerSentBeforeItDiedWithUnreadInput) {
  auto [ours, theirs] = LocalSocketPair();
  ASSERT_TRUE(SendPacket(ours.get(), 1));
  ASSERT_TRUE(SendPacket(theirs.get(), 2));
  theirs.Reset();
  int packet = 0;
  EXPECT_EQ(ReceivePacket(ours.get(), packet), Received::kPacket);
  EXPECT_EQ(packet, 2);
  EXPECT_EQ(ReceivePacket(ours.get(), packet), Received::kClosed);
  EXPECT_FALSE(SendPacket(ours.get(), 3));
}

TEST(JobDirectory, IsNotTrustedIfOthersCanWriteToIt) {
  const TemporaryFolder logs;
  const JobDirectory job =
      Must(JobDirectory::Create({logs.path() / "logs", "job"}));
  Must(job.WriteContact("keys"));
  EXPECT_EQ(Must(job.ReadContact()), "keys");
  chmod(job.path().c_str(), 0770);
  EXPECT_TRUE(absl::IsPermissionDenied(job.ReadContact().status()));
}

TEST(JobDirectory, MovesAnEarlierJobsJournalsAsideWithoutItsKeys) {
  const TemporaryFolder logs;
  const JobId id{logs.path() / "logs", "job"};
  const JobDirectory job = Must(JobDirectory::Create(id));
  Must(job.WriteContact("old keys"));
  Must(WriteFileAtomically(job.path() / "journal", "events"));
  Must(JobDirectory::Create(id));
  EXPECT_EQ(Must(ListDirectory(job.path())),
            (std::vector{job.path() / ".gitignore", job.path() / "logdir"}));
  const Path aside = Must(ListDirectory(job.path().parent_path())).back();
  EXPECT_EQ(
      Must(ListDirectory(aside)),
      (std::vector{aside / ".gitignore", aside / "journal", aside / "logdir"}));
}

TEST(ExpandHostlist, ReadsSlurmsListsWithinALimit) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(ExpandHostlist("hal[09-10,3],login,r[1-2]n[1]b"),
            (Names{"hal09", "hal10", "hal3", "login", "r1n1b", "r2n1b"}));
  for (const char* list :
       {"", "a[1", "a[2-1]", "a[x]", "a[0-4294967295]", "a[1-999]b[1-999]"}) {
    EXPECT_EQ(ExpandHostlist(list), Names()) << list;
  }
}

// Whether a client with `client_keys` gets through to a server with `keys`.
bool IsAdmitted(const JobKeys& keys, const JobKeys& client_keys) {
  class Handshake : public zmq::monitor_t {
   public:
    void on_event_handshake_succeeded(const zmq_event_t& /*event*/,
                                      const char* /*address*/) override {
      succeeded = true;
    }
    bool succeeded = false;
  };
  JobNetwork servers(keys);
  JobNetwork clients(client_keys);
  zmq::socket_t server = servers.MakeServer(zmq::socket_type::router);
  zmq::socket_t client = clients.MakeClient(zmq::socket_type::dealer);
  Handshake handshake;
  handshake.init(
      server, "inproc://monitor",
      ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
  client.connect(Must(BindToFreePort(server, Reach::kThisHost)).endpoints[0]);
  EXPECT_TRUE(handshake.check_event(60'000));
  return handshake.succeeded;
}

TEST(JobNetwork, AdmitsOnlyTheJobsClientKey) {
  const JobKeys keys = Must(GenerateJobKeys());
  EXPECT_TRUE(IsAdmitted(keys, keys));
  EXPECT_FALSE(IsAdmitted(keys, {keys.server, Must(GenerateJobKeys()).client}));
}

}  // namespace
}  // namespace tfprof::base_test
