#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/network/addresses.h"
#include "base/network/endpoint_race.h"
#include "base/network/listening.h"
#include "cli/live/job_names.h"
#include "launch/placement/queue_names.h"
#include "settings/config_file.h"
#include "tests/unit/test_support.h"
#include "trace/read/counters/network_devices.h"

namespace tfprof::network_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> Chosen(absl::string_view choice) {
  const std::vector<Address> host = {{"lo", "127.0.0.1"},
                                     {"eth0", "10.1.127.5"},
                                     {"ib0", "10.1.128.5"},
                                     {"ib1", "fd00:1::5"}};
  std::vector<std::string> texts;
  for (const Address& address : ChooseAddresses(host, choice))
    texts.push_back(address.text);
  return texts;
}

TEST(Addresses, AreChosenByNameOrSubnet) {
  EXPECT_THAT(Chosen("ib*"), ElementsAre("10.1.128.5", "fd00:1::5"));
  EXPECT_THAT(Chosen("ib0,eth0,ib0"), ElementsAre("10.1.128.5", "10.1.127.5"));
  EXPECT_THAT(Chosen("10.1.128.0/17"), ElementsAre("10.1.128.5"));
  EXPECT_THAT(Chosen("10.1.127.5"), ElementsAre("10.1.127.5"));
  EXPECT_THAT(Chosen("fd00:1::/32"), ElementsAre("fd00:1::5"));
  for (const char* choice : {"", "ib", "fd00:2::/32"})
    EXPECT_THAT(Chosen(choice), IsEmpty()) << choice;
}

absl::StatusOr<Config> Parse(const std::string& yaml) {
  const Environment environment;
  return ParseConfig(yaml, "job.yaml", {environment, "42"});
}

TEST(NetworkKeys, TakeTheUsualSpellings) {
  for (const std::string ports : {"20000-20019", "20000:20019", "20000 - 20019",
                                  "[20000-20019]", "20000\u201320019"}) {
    const Config config = Must(Parse("ports: " + ports));
    EXPECT_EQ(config.ports.ToString(), "20000-20019") << ports;
    EXPECT_EQ(DecodeSettings(EncodeSettings(config)).ports, config.ports);
  }
  for (const std::string list : {"ib*, fd00::/8", "[ib*, 'fd00::/8']"})
    EXPECT_EQ(Must(Parse("interface: " + list)).interface, "ib*,fd00::/8");
  for (const char* line :
       {"ports: 80", "ports: 20019-20000", "ports: [20000, 20019]",
        "ports: 60000-70000", "interface: ^docker0", "interface: []",
        "interface: 10.1.0.0/33", "interface: 10.1.0"}) {
    EXPECT_THAT(std::string(Parse(line).status().message()),
                HasSubstr("Write `auto`, or"))
        << line;
  }
}

TEST(EndpointRace, IsWonByTheServerThatAnswersAndNotByOneThatListens) {
  JobNetwork network(Must(GenerateJobKeys()));
  std::vector<zmq::socket_t> servers;
  std::vector<std::string> endpoints;
  for (int i = 0; i < 8; ++i) {
    servers.push_back(network.MakeServer(zmq::socket_type::dealer));
    endpoints.push_back(
        Must(BindToFreePort(servers.back(), Reach::kThisHost)).endpoints[0]);
  }
  EndpointRace race(network, endpoints, "who");
  EXPECT_FALSE(race.Await(Millis(0)));
  zmq::message_t frame;
  ASSERT_TRUE(servers.back().recv(frame));
  EXPECT_EQ(frame.to_string(), "who");
  servers.back().send(zmq::str_buffer("me"));
  auto winner = race.Await(Millis(60'000));
  ASSERT_TRUE(winner);
  EXPECT_EQ(winner->endpoint, endpoints.back());
  ASSERT_TRUE(winner->socket.recv(frame));
  EXPECT_EQ(frame.to_string(), "me");
}

wire::Contact JobWith(const std::string& name,
                      const std::vector<std::string>& variables) {
  const Environment environment(variables);
  wire::Contact contact;
  contact.set_job(name);
  contact.set_allocation(environment.Get("SLURM_JOB_ID"));
  for (const std::string& each : QueueNames(environment))
    contact.add_queue_names(each);
  return contact;
}

void ExpectMatch(const wire::Contact& job, cli::Match match,
                 const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    EXPECT_TRUE(cli::IsSlurmId(name)) << name;
    EXPECT_EQ(cli::MatchOf(job, name), match) << name;
  }
}

TEST(JobNames, AreThoseOfSqueue) {
  using cli::Match;
  const wire::Contact element = JobWith(
      "slurm-9.2.r1",
      {"SLURM_JOB_ID=9", "SLURM_ARRAY_JOB_ID=5", "SLURM_ARRAY_TASK_ID=3"});
  ExpectMatch(element, Match::kExact,
              {"9", "9.2", "5_3", "5_3.2", "5_[1,3-4]", "5_[0-9%2]"});
  ExpectMatch(element, Match::kWider, {"5", "5.2"});
  ExpectMatch(element, Match::kNone,
              {"5_30", "5_3.20", "5_3.batch", "5_[4-9]", "9_3", "5+3"});

  const auto step_on = [](const std::string& nodes) {
    return JobWith(
        "slurm-7.0",
        {"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=" + nodes,
         "SLURM_JOB_ID_HET_GROUP_0=7", "SLURM_JOB_NODELIST_HET_GROUP_0=n1",
         "SLURM_JOB_ID_HET_GROUP_1=8",
         "SLURM_JOB_NODELIST_HET_GROUP_1=n[2-3]"});
  };
  ExpectMatch(step_on("n[2-3]"), Match::kExact,
              {"7", "8", "7+1", "7+1.0", "8.0", "8.0+1"});
  ExpectMatch(step_on("n[2-3]"), Match::kNone, {"7+0", "7+2"});
  ExpectMatch(step_on("n[1-3]"), Match::kExact, {"7+0", "7+1"});

  const wire::Contact script =
      JobWith("local-0a", {"SLURM_JOB_ID=4", "SLURM_JOB_ID_HET_GROUP_0=2"});
  ExpectMatch(script, Match::kExact, {"4", "4.batch"});
  ExpectMatch(script, Match::kNone, {"4.0", "2", "2+0"});
  for (const char* folder : {"", "logs", "5_", "2026_run", "5_[1"})
    EXPECT_FALSE(cli::IsSlurmId(folder)) << folder;
}

TEST(NetworkDevices, EachByteIsCountedWhereItLeavesTheHost) {
  const TemporaryFolder sys;
  const auto add = [&](const std::string& name, const char* type,
                       const std::vector<std::string>& entries) {
    Must(MakeDirectories(sys.path() / name));
    Must(WriteFileAtomically(sys.path() / name / "type", type));
    for (const std::string& entry : entries)
      Must(MakeDirectories(sys.path() / name / entry));
  };
  const auto counted = [&] {
    std::vector<std::string> names;
    for (const Path& device : Must(ListDirectory(sys.path()))) {
      if (!trace::IsCountedElsewhere(sys.path(), device.filename()))
        names.push_back(device.filename());
    }
    return names;
  };
  add("veth0", "1\n", {"brport"});
  add("docker0", "1\n", {"lower_veth0"});
  add("wg0", "65534\n", {});
  EXPECT_THAT(counted(), testing::UnorderedElementsAre("veth0", "wg0"));
  add("eth0", "1\n", {"device", "upper_bond0"});
  add("eth1", "1\n", {"device", "upper_bond0"});
  add("bond0", "1\n", {"lower_eth0", "lower_eth1"});
  add("bond0.7", "1\n", {"lower_bond0"});
  EXPECT_THAT(counted(), testing::UnorderedElementsAre("eth0", "eth1"));
}

}  // namespace
}  // namespace tfprof::network_test
