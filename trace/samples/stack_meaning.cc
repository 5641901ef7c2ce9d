#include "trace/samples/stack_meaning.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/python/own_code.h"

namespace tfprof::trace {
namespace {

using Texts = std::initializer_list<std::string_view>;

// Debian's abseil has a string_view of its own.
std::string_view View(absl::string_view text) {
  return {text.data(), text.size()};
}

bool IsOneOf(std::string_view text, Texts texts) {
  return std::ranges::find(texts, text) != texts.end();
}

std::string_view ImportPathOf(const CodeLine& line) {
  return python::ImportPath(View(line.file));
}

std::string_view PackageOf(const CodeLine& line) {
  const std::string_view path = ImportPathOf(line);
  return path.substr(0, path.find('/'));
}

bool IsFramework(const CodeLine& line) {
  // A whole path that is not the user's is a checkout, or generated code.
  return line.file.find('/') == 0 && ImportPathOf(line) == View(line.file)
             ? !python::IsOwnCode(View(line.file))
             : IsOneOf(PackageOf(line),
                       {"torch", "tensorflow", "keras", "tf_keras", "jax",
                        "jaxlib", "flax", "optax", "orbax", "haiku", "equinox",
                        "lightning", "pytorch_lightning", "lightning_fabric",
                        "transformers", "accelerate", "deepspeed", "horovod"});
}

bool IsWait(const CodeLine& line) {
  const std::string_view path = ImportPathOf(line);
  return IsOneOf(path, {"threading.py", "queue.py"}) ||
         path.starts_with("multiprocessing/") ||
         path.starts_with("concurrent/futures/");
}

// A program that was installed with pip is started by a script in bin/, or by
// `python -m`. Its package is then the user's own code.
std::string ProgramPackage(const PythonSamples& samples) {
  if (samples.threads.empty() ||
      samples.threads.begin()->first.role != Role::kTraining)
    return "";
  for (const StackId part :
       samples.stacks.PartsOf(samples.threads.begin()->second.front().stack)) {
    const CodeLine line = samples.stacks.Innermost(part);
    const std::string_view file = View(line.file);
    const std::string_view folder = file.substr(0, file.rfind('/'));
    if (absl::StrContains(line.file, "runpy") ||
        (folder.ends_with("/bin") && !file.ends_with(".py")))
      continue;
    return absl::StrContains(line.file, "-packages/") && !IsFramework(line)
               ? std::string(PackageOf(line))
               : "";
  }
  return "";
}

// A private function or a decorator does not tell the user what was called.
bool IsObscure(const CodeLine& line) {
  const std::string_view name = View(line.function);
  return (name.starts_with('_') && !name.ends_with("__")) ||
         absl::StrContains(line.file, "/traceback_util") ||
         name.starts_with("wrapp") || name.starts_with("inner") ||
         name.starts_with("decorate") || name == "op_dispatch_handler";
}

void AddLibraryFrame(const StackTable& stacks, StackId stack,
                     StackMeaning& meaning) {
  const CodeLine line = stacks.Innermost(stack);
  const std::string_view file = View(line.file);
  const std::string_view function = View(line.function);
  if (meaning.call == kEmptyStack ||
      (IsObscure(stacks.Innermost(meaning.call)) && !IsObscure(line)))
    meaning.call = stack;
  const bool is_framework = IsFramework(line);
  meaning.is_in_framework |= is_framework;
  meaning.is_in_tfprof |= python::IsTfprofCode(file);
  meaning.is_in_loader |= file.ends_with("utils/data/dataloader.py");
  meaning.is_in_tf_data |=
      absl::StrContains(line.file, "tensorflow/python/data/");
  meaning.reads_result |=
      is_framework &&
      IsOneOf(function, {"numpy", "_numpy", "_value", "__array__", "item",
                         "block_until_ready", "device_get"});
  // A selector waits for whatever its caller does.
  if (ImportPathOf(line) != "selectors.py")
    meaning.awaits_other_thread = IsWait(line);
  meaning.is_loader_worker |= function == "_worker_loop";
  meaning.is_pool_worker |=
      IsWait(line) &&
      IsOneOf(function, {"worker", "_worker", "_process_worker"});
  meaning.is_tensorflow_callback |=
      file.ends_with("tensorflow/python/ops/script_ops.py");
}

}  // namespace

bool StackMeaning::IsIdle(ThreadState state) const {
  // A loader that waits within the user's code is still making its batch.
  const bool is_at_work =
      (is_loader_worker || is_tensorflow_callback) && own != kEmptyStack;
  return state != ThreadState::kRunning && awaits_other_thread && !is_at_work;
}

std::vector<StackMeaning> MeaningsOf(const PythonSamples& samples) {
  const StackTable& stacks = samples.stacks;
  const std::string program = ProgramPackage(samples);
  std::vector<StackMeaning> meanings(stacks.size());
  for (StackId stack = 1; stack < stacks.size(); ++stack) {
    const StackMeaning& callers = meanings[stacks.CallersOf(stack)];
    const CodeLine line = stacks.Innermost(stack);
    if (python::IsOwnCode(View(line.file)) ||
        (!program.empty() && PackageOf(line) == program)) {
      meanings[stack] = {
          .own = stack,
          .is_loader_worker = callers.is_loader_worker,
          .is_pool_worker = callers.is_pool_worker,
          .is_tensorflow_callback = callers.is_tensorflow_callback};
    } else {
      meanings[stack] = callers;
      AddLibraryFrame(stacks, stack, meanings[stack]);
    }
  }
  return meanings;
}

absl::string_view FunctionOf(const StackTable& stacks, StackId stack) {
  // A generator can be run from anywhere, and its maker is on a line nearby.
  constexpr std::int64_t kLongestStatement = 5;
  for (;; stack = stacks.CallersOf(stack)) {
    const CodeLine line = stacks.Innermost(stack);
    if (stacks.CallersOf(stack) == kEmptyStack ||
        !IsOneOf(View(line.function),
                 {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"}))
      return line.function;
    const CodeLine caller = stacks.Innermost(stacks.CallersOf(stack));
    if (caller.file != line.file ||
        std::abs(std::int64_t{caller.number} - line.number) > kLongestStatement)
      return line.function;
  }
}

bool StartsProcess(const CodeLine& line) {
  return line.function == "_bootstrap" &&
         absl::EndsWith(line.file, "/multiprocessing/process.py");
}

bool PollsForIo(const CodeLine& line) {
  return !python::IsOwnCode(View(line.file)) &&
         IsOneOf(ImportPathOf(line), {"selectors.py", "socket.py", "ssl.py"});
}

std::string ShortPath(absl::string_view file) {
  const std::string_view path = python::ImportPath(View(file));
  return std::string(
      path.size() < file.size() ? path : path.substr(path.rfind('/') + 1));
}

std::string FrameText(const CodeLine& line) {
  return absl::StrCat(line.function, " (", ShortPath(line.file), ":",
                      line.number, ")");
}

}  // namespace tfprof::trace
