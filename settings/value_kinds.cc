#include "settings/value_kinds.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "base/network/addresses.h"
#include "settings/values.h"

namespace tfprof {
namespace {

constexpr const char* kTextSchema = R"("type": "string", "minLength": 1)";

// A kind of single values. `parse` returns whether the text is one. In the
// `complaint` about any other text, $0 stands for the key and $1 for that text.
template <typename T, typename Parse>
ValueKind<T> Scalar(std::string schema, const std::string& complaint,
                    Parse parse) {
  return {std::move(schema), [=](const Entry& entry) -> absl::StatusOr<T> {
            TFPROF_ASSIGN_OR_RETURN(const std::string text, TextOf(entry));
            if (T value{}; parse(text, value)) return value;
            return ErrorAt(entry.line,
                           absl::Substitute(complaint, entry.key, text));
          }};
}

template <typename T>
ValueKind<T> Bounded(const char* schema,
                     absl::StatusOr<T> (*parse)(absl::string_view),
                     const char* least, const char* most) {
  return {schema, [=](const Entry& entry) -> absl::StatusOr<T> {
            TFPROF_ASSIGN_OR_RETURN(const std::string text, TextOf(entry));
            TFPROF_ASSIGN_OR_RETURN(const T value, At(entry.line, parse(text)));
            if (value >= *parse(least) && value <= *parse(most)) return value;
            return ErrorAt(
                entry.line,
                absl::StrCat("`", entry.key, "` is out of range. Choose from ",
                             least, " to ", most, "."));
          }};
}

std::string IntegerSchema(std::uint64_t most) {
  return absl::StrCat(R"("type": "integer", "minimum": 1, "maximum": )", most);
}

bool IsDottedName(absl::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '.');
  return std::all_of(parts.begin(), parts.end(), [](absl::string_view part) {
    return !part.empty() &&
           std::all_of(part.begin(), part.end(), [](unsigned char c) {
             return absl::ascii_isalnum(c) || c == '_' || c == '-' || c > 127;
           });
  });
}

absl::StatusOr<std::string> PathOf(const Entry& entry) {
  TFPROF_ASSIGN_OR_RETURN(const std::string text, TextOf(entry));
  return At(entry.line, ExpandPath(text, *entry.paths));
}

}  // namespace

ValueKind<std::uint64_t> SizeUpTo(const char* most) {
  return Bounded(R"("$ref": "#/$defs/size")", ParseBytes, "1MB", most);
}

ValueKind<Millis> DurationIn(const char* least, const char* most) {
  return Bounded(R"("$ref": "#/$defs/time")", ParseDuration, least, most);
}

ValueKind<std::uint64_t> CountOf(const char* unit, std::uint64_t most) {
  return Scalar<std::uint64_t>(
      IntegerSchema(most),
      absl::StrCat("`$0` cannot be `$1`. Write a number of ", unit,
                   " from 1 to ", most, "."),
      [=](absl::string_view text, std::uint64_t& count) {
        return absl::SimpleAtoi(absl::StripSuffix(text, unit), &count) &&
               count >= 1 && count <= most;
      });
}

ValueKind<std::uint32_t> NodeCount() {
  return Scalar<std::uint32_t>(
      IntegerSchema(UINT32_MAX),
      "`$0` cannot be `$1`. Write `auto`, or a number of nodes that is 1 or "
      "more.",
      [](absl::string_view text, std::uint32_t& count) {
        return absl::SimpleAtoi(text, &count) && count > 0;
      });
}

ValueKind<double> StepFactor() {
  return Scalar<double>(
      R"("type": ["number", "string"], "minimum": 1.1, "maximum": 1000, )"
      R"("pattern": "^[0-9.]+x$")",
      "`$0` cannot be `$1`. Write `off`, or a number from 1.1 to 1000. With 3, "
      "a step is slow if it takes 3 times as long as the median step.",
      [](absl::string_view text, double& factor) {
        return absl::SimpleAtod(absl::StripSuffix(text, "x"), &factor) &&
               factor >= 1.1 && factor <= 1000;
      });
}

ValueKind<std::vector<StepRange>> RankList() {
  return {R"("$ref": "#/$defs/ranks")",
          [](const Entry& entry) -> absl::StatusOr<std::vector<StepRange>> {
            TFPROF_ASSIGN_OR_RETURN(const std::string text, RangeTextOf(entry));
            return At(entry.line, ParseRanks(text));
          }};
}

ValueKind<PortRange> Ports() {
  const auto read = [](const Entry& entry) -> absl::StatusOr<PortRange> {
    TFPROF_ASSIGN_OR_RETURN(const std::string text, RangeTextOf(entry));
    // A comma is refused, as it could mean two ports or all between them.
    if (const auto ports = PortRange::Parse(WithoutDecoration(text)))
      return *ports;
    return ErrorAt(entry.line,
                   absl::StrCat("`", text,
                                "` is not a range of ports. Write `auto`, or "
                                "one range within 1024-65535, such as "
                                "20000-20019."));
  };
  return {R"("type": ["string", "integer"], "minimum": 1024, )"
          R"("maximum": 65535, "pattern": "^[0-9]+( *[-:] *[0-9]+)?$")",
          read};
}

ValueKind<std::string> Interfaces() {
  const auto read = [](const Entry& entry) -> absl::StatusOr<std::string> {
    TFPROF_ASSIGN_OR_RETURN(const std::string text, RangeTextOf(entry));
    const std::vector<std::string> items =
        absl::StrSplit(text, absl::ByAnyChar("[], "), absl::SkipEmpty());
    if (!items.empty() && std::ranges::all_of(items, NamesInterfaces))
      return absl::StrJoin(items, ",");
    return ErrorAt(entry.line,
                   absl::StrCat("`", text,
                                "` names no interface. Write `auto`, or names "
                                "and subnets, such as ib0, ib* or "
                                "10.1.0.0/16."));
  };
  return {R"("type": ["string", "array"], "items": {"type": "string"}, )"
          R"("minItems": 1, "pattern": "^[A-Za-z*]|^[0-9]*[.:]")",
          read};
}

ValueKind<std::string> AnyText() { return {kTextSchema, TextOf}; }

ValueKind<std::string> FunctionName() {
  return Scalar<std::string>(
      R"("type": "string", "pattern": "^[^:]+:[^:]+$")",
      "`$1` does not name a function. Write the module, a colon and the "
      "function's name, such as `train:Trainer.step` for a method in train.py.",
      [](const std::string& text, std::string& name) {
        name = text;
        const std::vector<absl::string_view> parts = absl::StrSplit(text, ':');
        return parts.size() == 2 && IsDottedName(parts[0]) &&
               IsDottedName(parts[1]) && !absl::EndsWith(parts[0], ".py");
      });
}

ValueKind<std::string> PathName() { return {kTextSchema, PathOf}; }

ValueKind<std::string> LibraryName() {
  const auto read = [](const Entry& entry) {
    absl::StatusOr<std::string> path = PathOf(entry);
    // The script may change its directory. A bare name is the loader's to find.
    if (std::error_code ignored; path.ok() && absl::StrContains(*path, '/'))
      *path = std::filesystem::absolute(*path, ignored).string();
    return path;
  };
  return {kTextSchema, read};
}

ValueKind<std::size_t> OneOf(const std::vector<absl::string_view>& words) {
  const bool is_switch = std::count(words.begin(), words.end(), "on") > 0;
  const std::string list = absl::StrJoin(
      words, ", ",
      [](std::string* text, absl::string_view word) { *text += JsonOf(word); });
  return {
      absl::StrCat(R"("enum": [)", list, is_switch ? ", true, false]" : "]"),
      [=](const Entry& entry) -> absl::StatusOr<std::size_t> {
        TFPROF_ASSIGN_OR_RETURN(
            const std::string word,
            is_switch ? SwitchOf(entry, words) : ChoiceOf(entry, words));
        return std::find(words.begin(), words.end(), word) - words.begin();
      }};
}

ValueKind<std::uint32_t> SomeOf(std::span<const char* const> words) {
  const std::vector<absl::string_view> known(words.begin(), words.end());
  const auto read = [=](const Entry& entry) -> absl::StatusOr<std::uint32_t> {
    TFPROF_ASSIGN_OR_RETURN(const std::string text, RangeTextOf(entry));
    const auto refuse = [&](absl::string_view problem) {
      return ErrorAt(
          entry.line,
          absl::StrCat("`", entry.key, "` cannot ", problem,
                       ". Write `auto`, or a list of one or more of: ",
                       absl::StrJoin(known, ", "), "."));
    };
    std::uint32_t chosen = 0;
    for (const absl::string_view word :
         absl::StrSplit(text, absl::ByAnyChar("[], "), absl::SkipEmpty())) {
      const auto found = std::ranges::find(known, absl::AsciiStrToLower(word));
      if (found == known.end())
        return refuse(absl::StrCat("have `", word, "`"));
      chosen |= 1U << (found - known.begin());
    }
    if (chosen == 0) return refuse("be empty");
    return chosen;
  };
  const std::string any = absl::StrCat("(", absl::StrJoin(known, "|"), ")");
  return {
      absl::StrCat(R"("type": ["string", "array"], "minItems": 1, )",
                   R"("items": {"enum": [")", absl::StrJoin(known, R"(", ")"),
                   R"("]}, "pattern": "^)", any, "(, *", any, R"re()*$")re"),
      read};
}

std::string JsonOf(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isdigit)) return std::string(text);
  return '"' + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}) +
         '"';
}

}  // namespace tfprof
