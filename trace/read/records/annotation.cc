#include "trace/read/records/annotation.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"

namespace tfprof::trace {
namespace {

using Kinds = wire::EventType::Stat;

template <typename Integer>
bool ParseWhole(absl::string_view text, Integer& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

Stat TypedStat(absl::string_view key, absl::string_view value) {
  if (!value.empty() && (absl::ascii_isdigit(value[0]) || value[0] == '-')) {
    if (std::int64_t number = 0; ParseWhole(value, number)) {
      return {key, Kinds::INT64, {}, static_cast<std::uint64_t>(number)};
    }
    if (std::uint64_t number = 0; ParseWhole(value, number)) {
      return {key, Kinds::UINT64, {}, number};
    }
    double number = 0;
    const auto [end, error] =
        absl::from_chars(value.begin(), value.end(), number);
    if (error == std::errc() && end == value.end() && std::isfinite(number)) {
      return {key, Kinds::DOUBLE, {}, std::bit_cast<std::uint64_t>(number)};
    }
  }
  return {key, Kinds::TEXT, value, 0};
}

// The characters that bear on where a value ends.
constexpr auto kIsValueSyntax = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c : std::string_view(",()[]{}\"'")) table[c] = true;
  return table;
}();

absl::string_view Stripped(absl::string_view text) {
  if (text.empty() || (text.front() > ' ' && text.back() > ' ')) return text;
  return absl::StripAsciiWhitespace(text);
}

// The length up to the first comma that is outside brackets and quotes.
std::size_t ValueLength(absl::string_view text) {
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (!kIsValueSyntax[static_cast<unsigned char>(c)]) continue;
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == ',' && depth == 0) {
      return i;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if ((c == ')' || c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if ((c == '"' || c == '\'') && (i == 0 || depth > 0)) {
      quote = c;  // Elsewhere it is an apostrophe.
    }
  }
  return text.size();
}

// Takes the next key and value from the front of `pairs`. A comma that no key
// follows belongs to the value. `key_length` becomes that of the next key.
Stat TakeStat(absl::string_view& pairs, std::size_t& key_length) {
  const absl::string_view key = pairs.substr(0, key_length);
  pairs.remove_prefix(key_length + 1);
  std::size_t length = pairs.size();
  std::size_t comma = ValueLength(pairs);
  for (std::size_t i = comma; i < pairs.size(); ++i) {
    if (pairs[i] == ',') comma = i;
    if (pairs[i] != '=') continue;
    length = comma;
    key_length = i - comma - 1;
    break;
  }
  const absl::string_view value = pairs.substr(0, length);
  pairs.remove_prefix(std::min(length + 1, pairs.size()));
  return TypedStat(Stripped(key), Stripped(value));
}

}  // namespace

void ParseAnnotation(absl::string_view text, Annotation& annotation) {
  annotation.name = text;
  annotation.stats.clear();
  if (text.empty() || text.back() != '#') return;
  // The name may have a # of its own: the stats start at the last one ahead of
  // the first key.
  const std::size_t equals = text.find('=', text.find('#'));
  if (equals == absl::string_view::npos) return;
  const std::size_t hash = text.rfind('#', equals);
  annotation.name = text.substr(0, hash);
  absl::string_view pairs = text.substr(hash + 1, text.size() - hash - 2);
  for (std::size_t key_length = equals - hash - 1; !pairs.empty();) {
    const Stat stat = TakeStat(pairs, key_length);
    if (stat.kind != Kinds::TEXT || !stat.text.empty()) {
      annotation.stats.push_back(stat);
    }
  }
}

}  // namespace tfprof::trace
