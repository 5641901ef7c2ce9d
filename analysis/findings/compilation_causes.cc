// Which function was compiled again, and what had changed.

#include <string>

#include "absl/strings/str_cat.h"
#include "analysis/findings/causes.h"
#include "analysis/wording/places.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

using digest::CompiledFunction;

const char* AdviceFor(const CompiledFunction& function) {
  const bool is_torch = function.compiler() == "torch.compile";
  const bool is_jax = function.compiler() == "jax.jit";
  switch (function.cause()) {
    case CompiledFunction::FIRST_CALL:
      return "This is only the warm-up, so profile later steps.";
    case CompiledFunction::NEW_FUNCTION:
      return "Define the function once, outside the loop, and pass whatever "
             "changes as an argument.";
    case CompiledFunction::SHAPE:
      if (is_jax)
        return "Keep the type of that argument the same, and pad it to one "
               "fixed shape or a few.";
      return is_torch
                 ? "Pad that argument to one fixed shape or a few, or mark the "
                   "dimension that varies with `torch._dynamo.mark_dynamic`."
                 : "Pad that argument to one fixed shape or a few, or give the "
                   "function an `input_signature` with None for the dimension "
                   "that varies.";
    case CompiledFunction::VALUE:
      return is_jax ? "Pass the value that changes as an ordinary array, and "
                      "keep the static arguments the same in every call."
                    : "Pass the value that changes as a tensor, or use it only "
                      "outside the compiled function.";
    default:
      return nullptr;
  }
}

std::string Title(const CompiledFunction& function) {
  const bool is_own = !function.definition().file().empty();
  const digest::Place& place =
      is_own ? function.definition() : function.caller();
  return absl::StrCat("`", NameText(function.name()), "`",
                      place.file().empty()
                          ? ""
                          : absl::StrCat(is_own ? " (" : " (called at ",
                                         PlaceText(place), ")"));
}

}  // namespace

void ExplainCompilation(const Rank& rank, summary::Finding& finding) {
  const auto& functions = rank.causes.compiled();
  if (functions.empty()) return;
  const CompiledFunction& worst = functions[0];
  std::string& evidence = *finding.mutable_evidence();
  absl::StrAppend(&evidence, " ", NameText(worst.compiler()),
                  worst.compiler() == "tf.function" ? " traced " : " compiled ",
                  Title(worst), " ",
                  worst.count() == 1 ? "once" : Count(worst.count(), "time"));
  if (worst.cause() == CompiledFunction::FIRST_CALL) {
    absl::StrAppend(&evidence, ", for its first call");
  } else if (!worst.change().empty()) {
    absl::StrAppend(
        &evidence,
        worst.count() == 1 ? ", because " : ", most recently because ",
        NameText(worst.change()));
  }
  absl::StrAppend(&evidence, ".");
  if (!SetSource(worst.definition(), "The function is defined in", finding)) {
    SetSource(worst.caller(), "The call is in", finding);
  } else if (!worst.caller().file().empty()) {
    absl::StrAppend(&evidence, " It is called at ", PlaceText(worst.caller()),
                    ".");
  }
  if (functions.size() > 1 && functions[1].seconds() > worst.seconds() / 4)
    absl::StrAppend(&evidence, " The next most costly function is ",
                    Title(functions[1]), ".");
  if (const char* advice = AdviceFor(worst)) finding.set_advice(advice);
}

}  // namespace tfprof::analysis
