#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/files/journal_file.h"
#include "proto/journal.pb.h"
#include "proto/xspace.pb.h"
#include "tests/unit/test_support.h"
#include "trace/link/launches/event_sorter.h"
#include "trace/write/xspace/event_template.h"

namespace tfprof::aggregator::storage_test {
namespace {

class Journal : public testing::Test {
 protected:
  Journal() {
    JournalWriter writer = Must(JournalWriter::Open(path_));
    for (const char* host : {"a", "b", "c"}) {
      wire::JournalRecord record;
      record.set_host(host);
      Must(writer.Append(record.SerializeAsString()));
    }
    whole_ = Must(ReadFile(path_, 1000));
  }

  absl::StatusOr<std::string> HostsIn(const std::string& bytes) {
    Must(WriteFileAtomically(path_, bytes));
    std::string hosts;
    absl::Status status = ReadJournal<wire::JournalRecord>(
        path_, [&](const auto& record, const auto&) {
          hosts += record.host();
          return absl::OkStatus();
        });
    if (!status.ok()) return status;
    return hosts;
  }

  static constexpr std::string_view kHosts = "abc";
  static constexpr std::size_t kMagicBytes = 17;
  static constexpr std::size_t kRecordBytes = 19;
  TemporaryFolder folder_;
  Path path_ = folder_.path() / "journal";
  std::string whole_;
};

TEST_F(Journal, CutAnywhereItGivesTheWholeRecordsBefore) {
  for (std::size_t size = 0; size <= whole_.size(); ++size) {
    const std::size_t records =
        (std::max(size, kMagicBytes) - kMagicBytes) / kRecordBytes;
    EXPECT_EQ(Must(HostsIn(whole_.substr(0, size))), kHosts.substr(0, records));
  }
}

TEST_F(Journal, NoDamagedRecordIsEverReturned) {
  for (std::size_t at = kMagicBytes; at < whole_.size(); ++at) {
    std::string damaged = whole_;
    damaged[at] ^= 0x10;
    EXPECT_EQ(Must(HostsIn(damaged)),
              kHosts.substr(0, (at - kMagicBytes) / kRecordBytes));
  }
}

TEST_F(Journal, AWriterGoesOnAfterTheLastWholeRecord) {
  wire::JournalRecord record;
  record.set_host("d");
  Must(WriteFileAtomically(path_, whole_));
  Must(Must(JournalWriter::Open(path_))
           .Append(record.SerializeAsString(), "payload"));
  const std::string longer = Must(ReadFile(path_, 1000));
  record.set_host("e");
  for (std::size_t size = whole_.size(); size < longer.size(); ++size) {
    Must(WriteFileAtomically(path_, longer.substr(0, size)));
    JournalWriter writer = Must(JournalWriter::Open(path_));
    writer.Reserve(100);
    Must(writer.Append(record.SerializeAsString()));
    EXPECT_EQ(Must(HostsIn(Must(ReadFile(path_, 1000)))), "abce");
  }
}

TEST_F(Journal, AnotherVersionIsRefused) {
  EXPECT_FALSE(HostsIn("tfprof journal 2\n").ok());
}

TEST(EventSorter, GivesTheSameOrderInAnyAmountOfMemory) {
  using Key = std::tuple<std::uint32_t, std::int64_t, std::int64_t, int>;
  const TemporaryFolder folder;
  for (const std::size_t memory : {2'000, 400'000, 100'000'000}) {
    Dice dice;
    trace::EventSorter sorter(folder.path(), memory);
    std::vector<std::pair<Key, std::string>> expected;
    for (int i = 0; i < 5000; ++i) {
      const auto line = static_cast<std::uint32_t>(dice.Between(0, 3));
      const std::int64_t start = dice.Between(0, 100);
      const std::int64_t end = start + dice.Between(0, 3);
      // One is larger than a block of the scratch file.
      const std::string bytes =
          std::to_string(i) + std::string(i == 70 ? 300'000 : i % 300, '.');
      Must(sorter.Add(line, start, end, bytes));
      expected.emplace_back(Key{line, start, -end, i}, bytes);
    }
    std::sort(expected.begin(), expected.end());
    std::size_t next = 0;
    Must(sorter.VisitInOrder([&](std::uint32_t line, absl::string_view bytes) {
      const auto& [key, expected_bytes] = expected.at(next++);
      return line == std::get<0>(key) && bytes == expected_bytes
                 ? absl::OkStatus()
                 : absl::InternalError("out of order");
    }));
    EXPECT_EQ(next, expected.size());
    EXPECT_TRUE(Must(ListDirectory(folder.path())).empty());
  }
}

TEST(PlaneDictionary, PastItsBudgetNamesGoIntoTheEvents) {
  trace::PlaneDictionary dictionary(1000);
  wire::EventType type;
  xspace::Event event;
  std::string buffer;
  for (int i = 0; i < 1000; ++i) {
    type.set_name("name " + std::to_string(i));
    ASSERT_TRUE(event.ParseFromString(
        std::string(trace::EventTemplate::ForRank(type, 0, dictionary)
                        .Encode({1, 2}, {}, buffer))));
  }
  EXPECT_LT(dictionary.encoded().size(), 1000);
  EXPECT_EQ(event.stats(0).text_value(), "name 999");
}

}  // namespace
}  // namespace tfprof::aggregator::storage_test
