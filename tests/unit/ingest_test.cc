#include <gtest/gtest.h>

#include "aggregator/ingest/aggregation.h"
#include "tests/unit/ingest_support.h"

namespace tfprof::aggregator::ingest_test {
namespace {

TEST(ReportIngest, NothingIsLostOrDoubledWhereverItIsCutOff) {
  const std::vector<Sent> sent = MessagesOfAnAgent();
  for (std::size_t stored = 1; stored <= sent.size(); ++stored) {
    // The agent may have seen no acknowledgement at all, or every one.
    for (const std::size_t acknowledged : {std::size_t{0}, stored - 1}) {
      const TemporaryFolder logs;
      const JobDirectory directory =
          Must(JobDirectory::Create({logs.path() / "logs", "job"}));
      std::unique_ptr<Aggregation> parts = StartJobOfOneTask(directory);
      for (std::size_t i = 0; i < stored; ++i) {
        parts->ingest.Receive("agent", sent[i].message, sent[i].payload,
                              Millis(0));
        i + 1 < stored ? Settle(*parts) : parts->windows.CompleteDue(Millis(0));
      }
      parts.reset();

      parts = Must(Aggregation::Resume(directory));
      for (std::size_t i = acknowledged + 1; i < sent.size(); ++i) {
        wire::AgentMessage message = sent[i].message;
        message.set_acknowledged(acknowledged);
        parts->ingest.Receive("agent", message, sent[i].payload, Millis(0));
      }
      Settle(*parts);
      EXPECT_TRUE(parts->store.job().IsOver(Millis(0)));
      ASSERT_EQ(EventsOfEachRun(directory.logdir()),
                (std::multiset<std::uint64_t>{8, 16}))
          << stored << " " << acknowledged;
    }
  }
}

TEST(ReportIngest, WhatWasAcknowledgedButNotStoredIsCountedAfterAKill) {
  const std::vector<Sent> sent = MessagesOfAnAgent();
  const TemporaryFolder logs;
  const JobDirectory directory =
      Must(JobDirectory::Create({logs.path() / "logs", "job"}));
  std::unique_ptr<Aggregation> parts = StartJobOfOneTask(directory);
  // A folder in its place keeps the journal from being written.
  const Path obstacle = directory.path() / "window-1" / "a.host.journal";
  Must(MakeDirectories(obstacle));
  constexpr std::size_t kBeforeTheKill = 4;
  for (std::size_t i = 0; i <= 5; ++i) {
    if (i == kBeforeTheKill) {
      parts.reset();
      RemoveTree(obstacle);
      parts = Must(Aggregation::Resume(directory));
    }
    parts->ingest.Receive("agent", sent[i].message, sent[i].payload, Millis(0));
  }
  Settle(*parts);
  const summary::Rank rank =
      Must(analysis::ReadSummary(
               Must(ListDirectory(directory.logdir() / "plugins" / "profile"))
                   .at(0)))
          .ranks(0);
  EXPECT_EQ(rank.events(), 2);
  EXPECT_EQ(rank.lost_by_cause().journal(), 6);
}

}  // namespace
}  // namespace tfprof::aggregator::ingest_test
