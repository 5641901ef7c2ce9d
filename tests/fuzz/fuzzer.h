// libFuzzer's entry points.

#ifndef TFPROF_TESTS_FUZZ_FUZZER_H_
#define TFPROF_TESTS_FUZZ_FUZZER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "base/files/files.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/message_lite.h"
#include "tests/fuzz/mutator.h"

namespace tfprof::fuzz {

// Each fuzzer defines these.
std::vector<std::string> Seeds();
void Try(absl::string_view input);

inline void Require(bool holds) {
  if (!holds) std::abort();
}

// Protobuf writes a map's entries in a random order unless it is told not to.
inline std::string InFixedOrder(const google::protobuf::MessageLite& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream output(&stream);
    output.SetSerializationDeterministic(true);
    Require(message.SerializeToCodedStream(&output));
  }
  return bytes;
}

// libFuzzer steers by coverage, which varies with paths and with the timing of
// threads, so its own `-seed` does not repeat a run. The option `--repeatable`
// gives it the inputs of this function instead.
inline bool is_repeatable = false;
inline std::string NextRepeatableInput() {
  static const std::vector<std::string> kSeeds = Seeds();
  static Mutator mutator(1);
  std::string input = kSeeds[mutator.Below(kSeeds.size())];
  for (std::size_t more = mutator.Below(4) + 1; more > 0; --more)
    input = mutator.Changed(input);
  return input;
}

}  // namespace tfprof::fuzz

// NOLINTBEGIN(misc-definitions-in-headers): each fuzzer is one file.

// A last argument that is a folder is the corpus.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  tfprof::fuzz::is_repeatable =
      std::count(*argv, *argv + *argc, absl::string_view("--repeatable")) > 0;
  const tfprof::Path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int number = 0;
  for (const std::string& seed : tfprof::fuzz::Seeds()) {
    tfprof::fuzz::Require(tfprof::WriteFileAtomically(
                              corpus / absl::StrCat("seed-", ++number), seed)
                              .ok());
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size,
                                        std::size_t max_size);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data,
                                               std::size_t size,
                                               std::size_t max_size,
                                               unsigned seed) {
  namespace fuzz = tfprof::fuzz;
  if (!fuzz::is_repeatable && seed % 4 == 0)
    return LLVMFuzzerMutate(data, size, max_size);
  char* const text = reinterpret_cast<char*>(data);
  const std::string input = fuzz::is_repeatable
                                ? fuzz::NextRepeatableInput()
                                : fuzz::Mutator(seed).Changed({text, size});
  return input.copy(text, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data,
                                      std::size_t size) {
  tfprof::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(misc-definitions-in-headers)

#endif  // TFPROF_TESTS_FUZZ_FUZZER_H_
