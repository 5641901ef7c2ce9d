#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "base/python/own_code.h"
#include "node_agent/ranks/rank_sampling.h"
#include "tests/unit/fake_python.h"

namespace tfprof::python::frame_reader_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string StackOf(FrameReader& reader) {
  std::vector<Address> threads;
  std::string text;
  return reader.ReadThreads(threads) &&
                 reader.Walk(threads.at(0),
                             [&](const Line& line) {
                               absl::StrAppend(&text, line.function, " ",
                                               line.file, ":", line.number,
                                               ";");
                               return true;
                             })
             ? text
             : "refused";
}

TEST(FrameReader, RefusesAStackThatDoesNotHoldTogether) {
  for (const Layout& layout : kLayouts) {
    SCOPED_TRACE(layout.minor_version);
    FakePython process(layout);
    const Address outer = process.Call("a.py", "main", 10);
    const Address inner = process.Call("b.py", "load", 40);
    const auto with = [&](Address address, Address value) {
      FakePython damaged = process;
      damaged.Put(address, value);
      FrameReader reader(process.runtime(), damaged, true);
      return StackOf(reader);
    };
    EXPECT_EQ(with(0, 0), "load b.py:42;main a.py:12;");
    EXPECT_EQ(with(outer + layout.frame.caller, inner), "refused");
    EXPECT_EQ(with(inner + layout.frame.caller, ~Address{7}), "refused");
    EXPECT_EQ(with(inner + layout.frame.code, outer), "refused");
    EXPECT_EQ(with(FakePython::kThread + kNextThread, FakePython::kThread),
              "refused");
    // A generator that has just yielded has no caller.
    process.Put(inner + layout.frame.status,
                layout.minor_version == 10 ? '\xff' : '\0');
    EXPECT_EQ(with(inner + layout.frame.caller, 0), "refused");
  }
}

TEST(FrameReader, SeesThatOtherCodeHasTakenAnAddress) {
  FakePython process(kLayouts.back());
  process.Call("a.py", "first", 10);
  FrameReader reader(process.runtime(), process, false);
  EXPECT_EQ(StackOf(reader), "first a.py:12;");
  FakePython later(kLayouts.back());
  later.Call("a.py", "other", 20);
  process.bytes = later.bytes;
  EXPECT_EQ(StackOf(reader), "other a.py:22;");
}

TEST(OwnCode, IsWhatNoPackageManagerHasInstalled) {
  for (const char* file : {"train.py", "/home/me/torch/train.py", "<stdin>",
                           "/tmp/ipykernel_7/123.py", "/home/me/lib/data.py"})
    EXPECT_TRUE(IsOwnCode(file)) << file;
  for (const char* file :
       {"/usr/lib/python3.11/json/decoder.py", "/usr/lib64/python3.7/queue.py",
        "/home/me/.local/lib/python3.9/site-packages/PIL/Image.py",
        "/usr/lib/python3/dist-packages/yaml/loader.py", "<frozen runpy>",
        "/src/pytorch/torch/nn/modules/module.py",
        "/tmp/torchinductor_me/ab/cab.py",
        "/scratch/x7/cx7kq2mwzl4yvhbn3jd5rfe6tgo2ipsua7c4xk3m5wzq6lyvhbnd.py",
        "/opt/lib/tfprof/python/tfprof.py"})
    EXPECT_FALSE(IsOwnCode(file)) << file;
  EXPECT_EQ(ImportPath("/e/lib/python3.9/site-packages/PIL/Image.py"),
            "PIL/Image.py");
}

TEST(RankSampling, SaysOnceThatALayoutIsUnknown) {
  const auto notices_at = [](std::uint64_t rate) {
    std::vector<std::string> notices;
    agent::RankSampling sampling(
        getpid(), rate, std::make_shared<agent::ProcessAccess>(),
        [&](std::string text) { notices.push_back(std::move(text)); });
    sampling.Describe({PythonRuntime::Status::kUnknown, 16}, OpenOwnMemory());
    for (const bool is_wanted : {true, false, true})
      sampling.SetWanted(is_wanted, 0);
    EXPECT_FALSE(sampling.TakeSamples().has_value());
    return notices;
  };
  EXPECT_THAT(notices_at(100),
              ElementsAre(HasSubstr("this build of Python 3.16")));
  EXPECT_THAT(notices_at(0), ElementsAre());
}

}  // namespace
}  // namespace tfprof::python::frame_reader_test
