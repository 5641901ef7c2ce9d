#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "settings/config_file.h"
#include "tests/unit/test_support.h"

namespace tfprof::agent::config_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using Windows = std::vector<StepRange>;

absl::StatusOr<Config> Parse(const std::string& yaml) {
  const Environment environment({"HOME=/home/me", "SCRATCH=/scratch/$me"});
  return ParseConfig(yaml, "job.yaml", {environment, "42"});
}

TEST(Config, AnEmptyFileGivesTheDefaults) {
  for (const char* yaml : {"", "# nothing\n", "---\n", "\xEF\xBB\xBF"}) {
    const Config config = Must(Parse(yaml));
    EXPECT_EQ(config.logdir, "logs");
    EXPECT_EQ(config.windows, (Windows{{10, 20}}));
  }
}

TEST(Config, TheDefaultFileHasTheDefaults) {
  const Path file = Path(__FILE__).parent_path() / "../../configs/default.yaml";
  Config expected;
  expected.windows_are_default = false;
  expected.sets_hang_timeout = true;
  expected.sets_host_tracer_level = true;
  EXPECT_TRUE(Must(Parse(Must(ReadFile(file, 10'000)))) == expected);
  EXPECT_EQ(expected.buffer_bytes, 32 << 20);
  EXPECT_EQ(expected.hang_timeout, Millis(300'000));
}

TEST(Config, ReachesTheAggregatorWithoutItsPaths) {
  const Config sent = Must(Parse(
      "windows: [3-4, 8, {for: 2s}]\nranks: 0, 5-6\nstep_function: a:b\n"
      "gpu: off\nnvtx: off\nslow_step: 1.5\nkeep: all\nmax_output: 900TB\n"
      "timeout: 2m\nlogdir: /secret"));
  Config received = DecodeSettings(EncodeSettings(sent));
  EXPECT_EQ(received.logdir, "logs");
  received.logdir = sent.logdir;
  received.windows_are_default = false;
  EXPECT_TRUE(received == sent);
}

TEST(Config, ReadsTheSettingsInTheJournalsOfTheFirstRelease) {
  EncodedSettings stored;
  stored.insert({{"clock", "0"},
                 {"gpu", "2"},
                 {"steps", "2-3,7-7"},
                 {"timeout", "5000"},
                 {"buffer", "damaged"},
                 {"unknown", "1"}});
  const Config config = DecodeSettings(stored);
  EXPECT_FALSE(config.align_over_mpi);
  EXPECT_EQ(config.gpu, GpuMode::kOff);
  EXPECT_EQ(config.windows, (Windows{{2, 3}, {7, 7}}));
  EXPECT_EQ(config.timeout, Millis(5000));
  EXPECT_EQ(config.buffer_bytes, Config().buffer_bytes);
}

TEST(Config, TasksMayDifferInPathsAndSpellings) {
  const Config other =
      Must(Parse("logdir: x\nkeep: 1\nclock: mpi\nbuffer: 1MB\nsteps: 10,20"));
  EXPECT_THAT(DifferingKeys(EncodeSettings(Config()), EncodeSettings(other)),
              testing::ElementsAre("buffer"));
}

TEST(Config, TheCommandGetsVariablesOnlyForWhatIsSet) {
  Environment environment;
  ExportSettings(Config(), environment);
  EXPECT_THAT(environment.entries(), testing::IsEmpty());
  ExportSettings(Must(Parse("step_nvtx_range: 0\nlook_back: 5")), environment);
  EXPECT_THAT(environment.entries(),
              testing::ElementsAre("TFPROF_STEP_NVTX_RANGE=0"));
}

TEST(Config, PeriodicWindowsAndALookBackReplaceTheDefaultWindow) {
  for (const char* yaml : {"steps: none", "every: 1000", "look_back: 5 steps"})
    EXPECT_EQ(Must(Parse(yaml)).windows, Windows()) << yaml;
  EXPECT_EQ(Must(Parse("every: 50\nsteps: 2-3")).windows, (Windows{{2, 3}}));
  EXPECT_THAT(std::string(Parse("every: 10").status().message()),
              HasSubstr("more than `every_length`"));
}

TEST(Config, ReadsEverySpellingOfARange) {
  for (const char* yaml :
       {"steps: 5-8", "steps: 5 - 8", "steps: \"5,8\"", "steps: 5, 8",
        "steps: [5, 8]", "steps: (5, 8)", "steps: 5..8", "steps: 5–8",
        "steps: 05-08", "steps:\n  - 5\n  - 8", "\xEF\xBB\xBFsteps: 5-8\r\n",
        "windows:\n  - steps: [5, 8]", "windows: [5-8]", "windows: [5, 8]",
        "steps: 5-8 # early", "steps:\t5-8", "# old Mac\rsteps: 5-8\r",
        "steps:\u00a05-8"}) {
    EXPECT_EQ(Must(Parse(yaml)).windows, (Windows{{5, 8}})) << yaml;
  }
  EXPECT_EQ(Must(Parse("steps: 7")).windows, (Windows{{7, 7}}));
}

TEST(Config, ReadsSeveralWindows) {
  for (const char* yaml :
       {"windows:\n  - steps: 30-40\n  - steps: 1,2", "steps: 1-2, 30-40",
        "steps: [1-2, 30-40]", "steps: [[1, 2], [30, 40]]",
        "windows:\n  - 1,2\n  - 30,40", "steps: ['1,2', '30,40']",
        "steps: 1-2, 30-35, 35-40, 31"}) {
    EXPECT_EQ(Must(Parse(yaml)).windows, (Windows{{1, 2}, {30, 40}})) << yaml;
  }
  EXPECT_EQ(Must(Parse("steps: 1-2, 3-4")).windows, (Windows{{1, 2}, {3, 4}}));
}

TEST(Config, ReadsWindowsByTimeBesideThoseBySteps) {
  const Config config = Must(Parse(
      "windows:\n  - {after: 5m, for: 10s}\n  - steps: 1-2\n  - for: 500ms\n"
      "  - after: 305\n    for: 1min"));
  EXPECT_EQ(config.windows, (Windows{{1, 2}}));
  EXPECT_EQ(config.time_windows, (Windows{{0, 500}, {300'000, 365'000}}));
  EXPECT_TRUE(Must(Parse("windows: [{for: 1s}]")).windows.empty());
}

TEST(Config, APairOfRanksIsNoRange) {
  for (const char* yaml : {"ranks: [0, 8]", "ranks: 0,8", "ranks: 0-0, 8"}) {
    EXPECT_EQ(Must(Parse(yaml)).ranks, (Windows{{0, 0}, {8, 8}})) << yaml;
  }
  EXPECT_TRUE(Must(Parse("ranks: All")).ranks.empty());
}

TEST(Config, ReadsTheGpuKeys) {
  const Config config = Must(
      Parse("gpu: Off\ngpu_detach: never\ncupti: ~/libcupti.so\nnvtx: false"));
  EXPECT_EQ(config.gpu, collector_protocol::GpuMode::kOff);
  EXPECT_EQ(config.gpu_detach, collector_protocol::GpuDetach::kNever);
  EXPECT_EQ(config.cupti, "/home/me/libcupti.so");
  EXPECT_FALSE(config.nvtx);
  EXPECT_EQ(Must(Parse("step_nvtx_range: step *")).step_nvtx_range, "step *");
  EXPECT_FALSE(Parse("step_nvtx_range: step\nnvtx: off").ok());
}

TEST(Config, ReadsTheOtherKeys) {
  const Config config = Must(Parse(
      "host_tracer_level: 3\ncapture: Public\nclock: zmq\nbuffer: 1.5 MB\n"
      "timeout: 2m\nmpirun: ~/bin/mpirun\nformat: 1"));
  EXPECT_EQ(config.host_tracer_level, 3);
  EXPECT_TRUE(config.public_capture_only);
  EXPECT_FALSE(config.align_over_mpi);
  EXPECT_EQ(config.buffer_bytes, 1'500'000);
  EXPECT_EQ(config.timeout, Millis(120'000));
  EXPECT_EQ(config.mpirun, "/home/me/bin/mpirun");
  EXPECT_EQ(Must(Parse("buffer: 64MiB")).buffer_bytes, 64 << 20);
}

TEST(Config, ReadsSwitchesAndSizesAsPeopleWriteThem) {
  for (const char* on : {"yes", "on", "True", "ON", "'on'"}) {
    EXPECT_EQ(Must(Parse(absl::StrCat("gpu: ", on))).gpu,
              collector_protocol::GpuMode::kOn);
  }
  EXPECT_FALSE(Must(Parse("nvtx: no")).nvtx);
  EXPECT_EQ(Must(Parse("max_file_size: 64MB")).max_file_bytes, 64'000'000);
  EXPECT_EQ(Must(Parse("max_output: 1.5 tb")).max_output_bytes,
            1'500'000'000'000);
  for (const char* yaml : {"", "max_output: none", "max_output: off"}) {
    EXPECT_EQ(Must(Parse(yaml)).max_output_bytes, 0);
  }
}

TEST(Config, InputPastItsLimitsIsRefused) {
  const auto repeated = [](absl::string_view text, int count) {
    std::string all;
    while (count-- > 0) absl::StrAppend(&all, text);
    return all;
  };
  const std::vector<std::pair<std::string, std::string>> floods = {
      {",", "stray character"},
      {"steps: " + repeated("[", 500) + repeated("]", 500), "16 deep"},
      {"steps: [" + repeated("1,", 30'000) + "]", "20,000 values"},
      {"logdir: " + repeated("x", 20'000), "16 KiB"},
      {"logdir: " + repeated("$HOME", 1000), "4,096 bytes"},
      {"steps: [&a '" + repeated("1-2,", 4000) + "1', " + repeated("*a,", 100) +
           "]",
       "1 MiB"}};
  for (const auto& [yaml, expected] : floods) {
    EXPECT_THAT(std::string(Parse(yaml).status().message()),
                AllOf(StartsWith("job.yaml:1: "), HasSubstr(expected)));
  }
}

TEST(Config, ExpandsPathsOnceAndRunsNothing) {
  EXPECT_EQ(Must(Parse("logdir: $SCRATCH/é %j/${HOME}x")).logdir,
            "/scratch/$me/é 42//home/mex");
  EXPECT_EQ(Must(Parse("logdir: a/~/$$%%j`id`")).logdir, "a/~/$%j`id`");
}

TEST(Config, ErrorsGiveFileLineCauseAndRemedy) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"steps: 0-5", "count from 1. Start at 1"},
      {"steps: 20-10", "ends before it starts. Write 10-20."},
      {"steps: ten", "`ten` is not a range of steps. Write"},
      {"steps: -5", "is not a range"},
      {"steps: 1,2,3", "is not a range"},
      {"steps: 1.5", "is not a range"},
      {"steps: 1-99999999999999999999", "is not a range"},
      {"steps: []", "is not a range"},
      {"steps:", "needs a single value"},
      {"Stpes: 1", "did you mean `steps`?"},
      {"colour: red", "Use one of: aggregators, buffer"},
      {"clock: zmq", "already set on line 1. Remove one"},
      {"\tsteps: 1", "no tab here. Indent with spaces."},
      {"steps: 1: 2", "not valid YAML"},
      {"capture: fastest", "Write auto or public."},
      {"host_tracer_level: 4", "Write 1 or 2 or 3."},
      {"buffer: 32", "is not a size"},
      {"buffer: 1KB", "Choose from 1MB"},
      {"max_file_size: 2GiB", "Choose from 1MB to 1GiB"},
      {"max_output: yes", "is not a size"},
      {"timeout: soon", "is not a duration"},
      {"logdir: $NOWHERE/x", "$NOWHERE, which is not set. Export"},
      {"logdir: $(id)", "no plain name"},
      {R"(logdir: "a\0b")", "needs a single value"},
      {"windows: [{step: 1}]", "did you mean `steps`?"},
      {"windows: [{after: 5m}]", "needs a length"},
      {"windows: [{after: soon, for: 1s}]", "not a duration"},
      {"windows: [{steps: 1-2, for: 1s}]", "by `steps` or by time"},
      {"windows: [{after: 9999h, for: 1s}]", "over a year"},
      {"ranks: 3-1", "not a list of ranks"},
      {"ranks: -1", "not a list of ranks"},
      {"step_function: train.step", "such as `train:Trainer.step`"},
      {"step_function: train.py:step", "such as `train:Trainer.step`"},
      {"script_profiler: mine", "adopt or keep"},
      {"format: 2", "Write 1."}};
  for (const auto& [line, expected] : mistakes) {
    EXPECT_THAT(std::string(Parse("clock: mpi\n" + line).status().message()),
                AllOf(StartsWith("job.yaml:2: "), HasSubstr(expected)));
  }
}

TEST(Config, RefusesWhatItWouldOtherwiseIgnore) {
  EXPECT_FALSE(Parse("steps: 1\nwindows: [2]").ok());
  EXPECT_FALSE(Parse("steps: 1\n---\nlogdir: x").ok());
  EXPECT_FALSE(Parse("steps:10-20").ok());
  std::string many = "windows:\n";
  for (int step = 1; step <= 257; ++step)
    absl::StrAppend(&many, "- ", step, "-", step, "\n");
  EXPECT_THAT(std::string(Parse(many).status().message()),
              HasSubstr("at most 256"));
}

}  // namespace
}  // namespace tfprof::agent::config_test
