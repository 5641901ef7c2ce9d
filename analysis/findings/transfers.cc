// Time that goes to moving data, once all ranks have arrived.

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "analysis/findings/findings.h"
#include "analysis/job/statistics.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// A slow link takes this many times as long as its like, in most calls.
constexpr double kSlowLink = 2;
constexpr std::size_t kFewestCalls = 3;
constexpr double kExposed = 0.15;

double Quantile(const CollectiveRow& row, double share) {
  return row.transfers[static_cast<std::size_t>(
      share * static_cast<double>(row.transfers.size() - 1))];
}

using Hosts = std::set<std::string>;

struct SlowRow {
  const CollectiveRow* row;
  const CollectiveRow* like;
  Hosts hosts;

  double factor() const { return Quantile(*like, 0.5) / Quantile(*row, 0.5); }
  double excess_seconds() const {
    return row->transfer_seconds * (1 - factor());
  }
};

// Transfers are alike in their operation, size and number of hosts.
std::vector<SlowRow> FindSlowRows(const Profile& profile, Hosts& cleared) {
  absl::flat_hash_map<std::uint32_t, const std::string*> host_of;
  for (const Rank& rank : profile.ranks) host_of[rank.number] = &rank.host;
  std::map<
      std::tuple<trace::ExchangeOp, std::uint32_t, std::uint64_t, std::size_t>,
      std::vector<SlowRow>>
      alike;
  for (const CollectiveRow& row : profile.communication.rows) {
    if (row.transfers.size() < kFewestCalls) continue;
    Hosts hosts;
    for (const std::uint32_t rank : row.ranks) {
      if (const auto host = host_of.find(rank); host != host_of.end())
        hosts.insert(*host->second);
    }
    // Sizes within an eighth of each other count as the same.
    const int low_bits =
        std::max(static_cast<int>(std::bit_width(row.bytes)) - 4, 0);
    auto& rows = alike[{row.op, row.size, row.bytes >> low_bits << low_bits,
                        hosts.size()}];
    rows.push_back({&row, nullptr, std::move(hosts)});
  }
  std::vector<SlowRow> slow;
  for (auto& [key, rows] : alike) {
    std::ranges::sort(
        rows, {}, [](const SlowRow& each) { return Quantile(*each.row, 0.5); });
    const CollectiveRow* const like = rows[(rows.size() - 1) / 4].row;
    const auto first_slow =
        std::ranges::partition(rows, [&](const SlowRow& each) {
          return Quantile(*each.row, 0.5) < kSlowLink * Quantile(*like, 0.5) ||
                 Quantile(*each.row, 0.25) <= Quantile(*like, 0.9);
        }).begin();
    if (first_slow == rows.end()) continue;
    // A link that is quick for one of its transfers is not what slows another.
    std::set<std::vector<std::uint32_t>> quick;
    for (auto each = rows.begin(); each != first_slow; ++each) {
      quick.insert(each->row->ranks);
      if (each->hosts.size() > 1)
        cleared.insert(each->hosts.begin(), each->hosts.end());
    }
    for (auto each = first_slow; each != rows.end(); ++each) {
      if (!quick.contains(each->row->ranks))
        slow.push_back({each->row, like, each->hosts});
    }
  }
  std::ranges::stable_sort(slow, std::greater<>(), &SlowRow::excess_seconds);
  // Noise makes some small transfer look slow in any large job.
  std::erase_if(slow, [most = slow.empty() ? 0 : slow.front().excess_seconds()](
                          const SlowRow& each) {
    return each.excess_seconds() < most / 10;
  });
  return slow;
}

std::string RowText(const CollectiveRow& row) {
  if (trace::IsMessage(row.op) && row.ranks.size() == 2)
    return absl::StrCat("a send from rank ", row.ranks[0], " to rank ",
                        row.ranks[1]);
  return absl::StrCat(
      row.op == trace::ExchangeOp::kUnknown ? "a collective"
                                            : trace::NameOf(row.op),
      " among ", RanksText({row.ranks.begin(), row.ranks.end()}));
}

void FindSlowLink(WhatIf& what_if, Findings& findings) {
  const Profile& profile = what_if.profile();
  const Communication& all = profile.communication;
  Hosts cleared;
  const std::vector<SlowRow> slow = FindSlowRows(profile, cleared);
  if (slow.empty()) return;
  std::vector<float> factors(all.rows.size(), 1);
  for (const SlowRow& each : slow)
    factors[each.row - all.rows.data()] = static_cast<float>(each.factor());
  const Fix fix = [&](Durations& durations) {
    ScaleTransfers(what_if.replay(), durations,
                   [&](const Rank&, const Exchange& exchange) {
                     return exchange.meeting != kNone
                                ? factors[all.meetings[exchange.meeting].row]
                                : 1;
                   });
  };
  const double gain = what_if.Gain(fix);
  if (!what_if.IsWorthFixing(gain)) return;
  // A host is at fault if it is in all slow transfers, and in no quick one.
  Hosts suspects = slow.front().hosts;
  std::erase_if(suspects, [&](const std::string& host) {
    return cleared.contains(host) ||
           !std::ranges::all_of(slow, [&](const SlowRow& each) {
             return each.hosts.contains(host);
           });
  });
  const CollectiveRow& worst = *slow.front().row;
  const bool is_host = suspects.size() == 1 && slow.front().hosts.size() > 1;
  summary::Finding& finding = findings.emplace_back(
      NewFinding("slow_link", slow.front().excess_seconds()));
  what_if.SetCost(gain, finding);
  std::set<std::uint32_t> ranks;
  if (is_host) {
    finding.set_host(*suspects.begin());
    for (const Rank& rank : profile.ranks) {
      if (rank.host == finding.host()) ranks.insert(rank.number);
    }
  } else {
    for (const SlowRow& each : slow)
      ranks.insert(each.row->ranks.begin(), each.row->ranks.end());
  }
  finding.mutable_ranks()->Assign(ranks.begin(), ranks.end());
  finding.set_phase(WordsFor(kCommunication).key);
  finding.set_text(
      is_host
          ? absl::StrCat("Slow link: data moves slowly to and from ",
                         finding.host(), ", which has ", RanksText(ranks), ".")
          : absl::StrCat("Slow link: data moves slowly among ",
                         RanksText(ranks), "."));
  finding.set_evidence(
      absl::StrCat("Once all its ranks are ready, ", RowText(worst), " takes ",
                   DurationText(Quantile(worst, 0.5)),
                   ". The same transfer between other ranks takes ",
                   DurationText(Quantile(*slow.front().like, 0.5)), "."));
  finding.set_advice(
      slow.front().hosts.size() > 1
          ? "Check that link's cable, adapter and switch port, and see what "
            "else is using it. Or exclude the node from your jobs."
          : "These ranks run on the same node. Check which of its GPUs or CPU "
            "sockets they use, and how those are connected.");
  what_if.Claim(fix);
}

// Gradients become ready one by one during the backward pass. Only the last
// part's transfer has to follow it.
void FindMissedOverlap(WhatIf& what_if, Findings& findings) {
  constexpr double kParts = 4;
  const Profile& profile = what_if.profile();
  struct Late {
    double calls = 0;
    double seconds = 0;
  };
  std::vector<std::vector<Late>> late;  // By rank and replayed step.
  for (const Rank& rank : profile.ranks) {
    std::vector<Late>& steps = late.emplace_back(rank.replayed_steps().size());
    for (const Exchange& exchange : rank.dependencies.exchanges) {
      if (!exchange.follows_backward) continue;
      Late& step = steps[exchange.step - rank.dependencies.first_step];
      ++step.calls;
      step.seconds += exchange.transfer_seconds;
    }
  }
  const auto exposed_share = [&](const Rank& rank, std::uint32_t step) {
    const Late& own =
        late[&rank - profile.ranks.data()][step - rank.dependencies.first_step];
    const double parts = std::max(own.calls, kParts);
    const double hidden =
        rank.dependencies.backward_seconds_by_step[step] * (parts - 1) / parts;
    return own.seconds > 0 ? std::max(1 - hidden / own.seconds, 1 / parts) : 1;
  };
  const double seconds = MedianOf(late, [](const std::vector<Late>& steps) {
    return MedianOf(steps, std::mem_fn(&Late::seconds));
  });
  if (seconds == 0) return;
  const Fix fix = [&](Durations& durations) {
    ScaleTransfers(what_if.replay(), durations,
                   [&](const Rank& rank, const Exchange& exchange) {
                     return exchange.follows_backward
                                ? exposed_share(rank, exchange.step)
                                : 1;
                   });
  };
  const double gain = what_if.FurtherGain(fix);
  if (!what_if.IsWorthFixing(gain)) return;
  const std::vector<float>& backward =
      what_if.replay()
          .lanes()
          .front()
          .rank->dependencies.backward_seconds_by_step;
  summary::Finding& finding =
      findings.emplace_back(NewFinding("missed_overlap", seconds));
  what_if.SetCost(gain, finding);
  finding.set_phase(WordsFor(kCommunication).key);
  finding.set_text(
      "Missed overlap: gradients are sent only after the backward pass, "
      "although they could be sent during it.");
  finding.set_evidence(
      absl::StrCat("Sending them takes ", DurationText(seconds),
                   " per step, and the backward pass takes ",
                   DurationText(MedianOf(backward, std::identity())), "."));
  finding.set_advice(
      "Start each gradient's reduction from a hook as soon as it is ready, and "
      "wait for all before the update. `DistributedDataParallel` does that if "
      "`bucket_cap_mb` is well below the model's size.");
  what_if.Claim(fix);
}

std::string AdviceForExposed(const Profile& profile) {
  constexpr std::uint64_t kSmallBytes = 256 << 10;
  const std::vector<CollectiveRow>& rows = profile.communication.rows;
  if (rows.empty())
    return "Do more work between exchanges, for example with larger batches.";
  const CollectiveRow& most =
      *std::ranges::max_element(rows, {}, &CollectiveRow::transfer_seconds);
  double calls = 0;
  for (const CollectiveRow& row : rows)
    calls += row.calls / static_cast<double>(profile.ranks.size()) * row.size;
  Hosts hosts;
  const std::set<std::uint32_t> ranks(most.ranks.begin(), most.ranks.end());
  for (const Rank& rank : profile.ranks) {
    if (ranks.contains(rank.number)) hosts.insert(rank.host);
  }
  using Op = trace::ExchangeOp;
  const char* advice =
      trace::IsMessage(most.op)
          ? "Send less data between stages, for example with 16-bit "
            "activations, and keep neighbouring stages on one host."
      : most.op == Op::kAllToAll ? "Keep each group of experts within a host, "
                                   "or send the tokens in 16 bits."
      : most.bytes > 0 && most.bytes < kSmallBytes && calls >= 4
          ? "The messages are small, so the fixed delay of each call matters "
            "most. Combine them into fewer calls, or use larger batches to do "
            "more work between them."
      : most.op == Op::kAllGather || most.op == Op::kReduceScatter
          ? "Use larger batches to do more work between exchanges, or send "
            "16-bit values. You can also shard the model within each host, and "
            "replicate it across hosts."
          : "Use larger batches or gradient accumulation to do more work "
            "between exchanges, or send 16-bit values.";
  return absl::StrCat(advice, hosts.size() > 1
                                  ? " Check that the fast network is in use."
                                  : "");
}

}  // namespace

void FindSlowTransfers(WhatIf& what_if, Findings& findings) {
  FindSlowLink(what_if, findings);
  if (!what_if.profile().communication.lacks_members)
    FindMissedOverlap(what_if, findings);
}

void FindExposedCommunication(const Profile& profile, const WhatIf* what_if,
                              const LongSteps& long_steps, Findings& findings) {
  const Communication& all = profile.communication;
  summary::Finding finding =
      NewFinding("exposed_communication", ExposedTransferSeconds(profile));
  const double seconds = finding.seconds_lost_per_step();
  const bool is_transfer =
      all.is_matched() && !all.lacks_members && !all.meetings.empty();
  if (is_transfer && what_if != nullptr) {
    const Replay& replay = what_if->replay();
    const Fix fix = [&](Durations& durations) {
      RemoveTransfers(replay, durations);
    };
    what_if->SetCost(
        what_if->FurtherGain(
            fix, CountedSteps(replay, long_steps).WithoutLongSteps()),
        finding);
  }
  if (std::min(seconds * (finding.predicted() ? profile.stages : 1),
               finding.seconds_lost_per_step()) <
      kExposed * profile.median_step_seconds)
    return;
  finding.set_phase(WordsFor(kCommunication).key);
  finding.set_text(
      "Exposed communication: nothing is computed while data is being "
      "exchanged.");
  finding.set_evidence(absl::StrCat(
      "The exchanges take ", DurationText(seconds), " in a step of ",
      DurationText(UsualStepSeconds(profile)),
      is_transfer ? ", not counting any wait for a late rank."
      : all.is_matched()
          ? ". That includes any wait for the ranks that were not recorded."
          : ". That includes any wait for a late rank, because the ranks' "
            "collectives could not be matched with each other."));
  finding.set_advice(is_transfer
                         ? AdviceForExposed(profile)
                         : "Profile all ranks under tfprof-agent, so that it "
                           "can tell a late rank from a slow transfer.");
  findings.push_back(std::move(finding));
}

}  // namespace tfprof::analysis
