#include "aggregator/live/stack_groups.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "aggregator/live/worker_groups.h"
#include "aggregator/publish/run_messages.h"
#include "base/text/text.h"

namespace tfprof::aggregator {
namespace {

// Only so many groups are told in full: in the status, and in the job's log.
constexpr std::size_t kMaxGroups = 32;
constexpr std::size_t kMaxGroupsInLines = 6;

struct Frame {
  std::string file;
  std::string line;
  std::string function;

  std::string Text() const {
    return absl::StrCat(function, " (", file, ":", line, ")");
  }
};

// Returns the innermost frame first, and leaves out tfprof's own frames.
std::vector<Frame> TrainingFrames(const wire::Stacks& stacks) {
  const std::string heading =
      absl::StrFormat("0x%016x", stacks.training_thread());
  std::vector<Frame> frames;
  bool is_in_thread = false;
  for (absl::string_view line : absl::StrSplit(stacks.text(), '\n')) {
    if (!absl::ConsumePrefix(&line, "  File \"")) {
      if (!absl::StartsWith(line, "  "))
        is_in_thread = absl::StrContains(line, heading);
      continue;
    }
    const std::pair<absl::string_view, absl::string_view> file =
        absl::StrSplit(line, absl::MaxSplits("\", line ", 1));
    const std::pair<std::string, std::string> place =
        absl::StrSplit(file.second, absl::MaxSplits(" in ", 1));
    if (is_in_thread && !absl::StrContains(file.first, "/tfprof_hooks/"))
      frames.push_back({ValidUtf8(file.first), ValidUtf8(place.first),
                        ValidUtf8(place.second)});
  }
  return frames;
}

bool IsCollective(const Frame& frame) {
  static constexpr std::array<absl::string_view, 14> kStarts = {
      "allreduce",         "allgather",
      "alltoall",          "reducescatter",
      "barrier",           "monitoredbarrier",
      "broadcast",         "bcast",
      "initprocessgroup",  "newgroup",
      "syncglobaldevices", "processallgather",
      "batchisendirecv",   "rendezvous"};
  const std::string name =
      absl::AsciiStrToLower(absl::StrReplaceAll(frame.function, {{"_", ""}}));
  const bool is_in_library = absl::StrContains(frame.file, "distribut") ||
                             absl::StrContains(frame.file, "horovod") ||
                             absl::StrContains(frame.file, "multihost");
  const bool has_plain_name = name == "send" || name == "recv" ||
                              name == "gather" || name == "scatter" ||
                              name == "reduce" || name == "synchronize" ||
                              name == "wait";
  // NumPy and the frameworks broadcast shapes too.
  return (is_in_library && has_plain_name) ||
         std::ranges::any_of(kStarts, [&](absl::string_view start) {
           return absl::StartsWith(name, start) &&
                  (is_in_library || start != "broadcast");
         });
}

bool IsLoader(const Frame& frame) {
  return frame.file.ends_with("utils/data/dataloader.py") ||
         frame.file.ends_with("data/ops/iterator_ops.py");
}

struct Group {
  std::set<std::uint32_t> ranks;
  std::set<std::string> hosts;
  std::vector<Frame> frames;
  std::string all_threads;
  bool is_waiting = false;
  // These follow "rank 1" or "ranks 1-2", as in "waits" or "wait", " in recv".
  std::string verb_of_one;
  std::string verb_of_several;
  std::string rest;

  void SetPlace(std::string one, std::string several, std::string where) {
    verb_of_one = std::move(one);
    verb_of_several = std::move(several);
    rest = std::move(where);
  }
  std::string Place() const {
    return (ranks.size() == 1 ? verb_of_one : verb_of_several) + rest;
  }
};

void FindPlace(Group& group) {
  const std::vector<Frame>& frames = group.frames;
  // The outermost such frame has the name that the script has called.
  const auto collective =
      std::find_if(frames.rbegin(), frames.rend(), IsCollective);
  const bool is_in_backward =
      absl::StrContains(frames.front().file, "torch/autograd/");
  group.is_waiting = collective != frames.rend() || is_in_backward;
  if (collective != frames.rend())
    return group.SetPlace("waits", "wait", " in " + collective->function);
  if (is_in_backward)
    return group.SetPlace("waits", "wait", " in the backward pass");
  if (std::ranges::any_of(frames, IsLoader))
    return group.SetPlace("is", "are", " in the data loader");
  Frame innermost = frames.front();
  innermost.file.erase(0, innermost.file.rfind('/') + 1);
  group.SetPlace("is", "are", " in " + innermost.Text());
}

// Returns the largest group first.
std::vector<Group> MakeGroups(
    const std::map<std::uint32_t, wire::Stacks>& by_rank,
    const wire::Status& status) {
  std::map<std::string, Group> by_key;
  for (const wire::Status::Rank& rank : status.ranks()) {
    if (rank.state() == "untraced") continue;
    Group own;
    const auto found = by_rank.find(rank.rank());
    if (found != by_rank.end()) own.frames = TrainingFrames(found->second);
    if (!own.frames.empty()) {
      own.all_threads = ValidUtf8(found->second.text());
      FindPlace(own);
    } else if (rank.state() == "ended" || rank.state() == "failed") {
      own.SetPlace("has ", "have ", rank.state());
    } else {
      std::string rest = rank.state() == "starting"
                             ? " no stack before training starts"
                             : " no answer";
      if (found != by_rank.end()) {
        rest = found->second.text().ends_with("\n...\n")
                   ? " no stack, as Python lists only 100 threads"
                   : " no Python stack";
      }
      own.SetPlace("gives", "give", rest);
    }
    std::string key = own.Place();
    for (const Frame& frame : own.frames) key += frame.Text();
    Group& group = by_key.try_emplace(key, std::move(own)).first->second;
    group.ranks.insert(rank.rank());
    if (!rank.host().empty()) group.hosts.insert(rank.host());
  }
  std::vector<Group> groups;
  groups.reserve(by_key.size());
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::pair(-std::ssize(group.ranks), *group.ranks.begin());
  });
  return groups;
}

// The odd groups are those that the others wait for, or else the few that
// differ from the majority.
std::vector<bool> OddOnes(const std::vector<Group>& groups,
                          std::size_t rank_count) {
  const auto waiting = static_cast<std::size_t>(
      std::ranges::count_if(groups, &Group::is_waiting));
  const bool has_majority =
      !groups.empty() && groups.front().ranks.size() * 2 > rank_count;
  std::vector<bool> odd(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i)
    odd[i] = waiting > 0 && waiting < groups.size() ? !groups[i].is_waiting
                                                    : has_majority && i > 0;
  return odd;
}

bool IsOnOneHost(const wire::Status& status) {
  return std::ranges::all_of(status.ranks(), [&](const auto& rank) {
    return rank.host() == status.ranks(0).host();
  });
}

}  // namespace

void GroupStacks(const std::map<std::uint32_t, wire::Stacks>& by_rank,
                 wire::Status& status) {
  const std::vector<Group> groups = MakeGroups(by_rank, status);
  std::size_t rank_count = 0;
  for (const Group& group : groups) rank_count += group.ranks.size();
  const std::vector<bool> odd = OddOnes(groups, rank_count);
  std::vector<std::string> clauses;
  std::set<std::uint32_t> odd_ranks;
  std::set<std::string> odd_hosts;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Group& group = groups[i];
    if (odd[i]) odd_ranks.insert(group.ranks.begin(), group.ranks.end());
    if (odd[i]) odd_hosts.insert(group.hosts.begin(), group.hosts.end());
    if (i < kMaxGroupsInLines)
      clauses.push_back(absl::StrCat(
          status.ranks_size() == 1 ? "the script" : RanksText(group.ranks), " ",
          group.Place()));
    if (i >= kMaxGroups) continue;
    wire::Status::StackGroup& added = *status.add_stacks();
    added.set_ranks(RanksText(group.ranks));
    added.set_count(group.ranks.size());
    added.set_is_odd(odd[i]);
    added.set_place(group.Place());
    added.set_all_threads(group.all_threads);
    for (const Frame& frame : group.frames) added.add_frames(frame.Text());
    GroupWorkers(by_rank, group.ranks, added);
  }
  if (groups.size() > kMaxGroupsInLines)
    clauses.push_back(
        absl::StrCat("the others are in ",
                     Count(groups.size() - kMaxGroupsInLines, "more place")));
  std::string verdict = absl::StrJoin(clauses, "; ") + ".";
  if (!odd_ranks.empty()) {
    if (IsOnOneHost(status)) odd_hosts.clear();
    absl::StrAppend(&verdict,
                    odd_ranks.size() == 1 ? " The odd one out is "
                                          : " The odd ones out are ",
                    RanksText(odd_ranks), odd_hosts.empty() ? "" : " on ",
                    HostsText({odd_hosts.begin(), odd_hosts.end()}), ".");
  }
  status.set_stack_verdict(verdict);
}

std::vector<std::string> StackLines(const wire::Status& status, int frames) {
  std::vector<std::string> lines = {status.stack_verdict()};
  const bool names_ranks = status.ranks_size() != 1;
  std::size_t shown = 0;
  for (const wire::Status::StackGroup& group : status.stacks()) {
    if (group.frames().empty() || ++shown > kMaxGroupsInLines) continue;
    lines.push_back(absl::StrCat("   the stack",
                                 names_ranks ? " of " + group.ranks() : "",
                                 ", from the innermost call:"));
    for (int i = 0; i < std::min(group.frames_size(), frames); ++i)
      lines.push_back("     " + group.frames(i));
    if (group.frames_size() > frames)
      lines.push_back(
          absl::StrCat("     and ", group.frames_size() - frames, " more"));
    AddWorkerLines(group, frames, names_ranks, lines);
  }
  return lines;
}

}  // namespace tfprof::aggregator
