// A note is an event of the kind kNote. It takes no time, and its stats carry
// facts for the analysis. The Python hooks have the same names.
//
// A place is the stats `file`, `line` and `function`. Texts are escaped.

#ifndef TFPROF_PROTO_LAYOUTS_NOTES_H_
#define TFPROF_PROTO_LAYOUTS_NOTES_H_

#include <charconv>
#include <cstddef>
#include <string>
#include <string_view>

namespace tfprof::notes {

// All notes of one report on an `allocator` have the same time. This one has
// `peak_bytes`, `older_bytes` and `has_failed`.
inline constexpr std::string_view kMemory = "tfprof memory";
// A place, a `name` or a `layer`, and its `bytes` at that peak.
inline constexpr std::string_view kHolder = "tfprof memory holder";
// A place or a `name`, and the `bytes` that it has gained since its last one.
// `step_ends` says how often the allocator has been looked at.
inline constexpr std::string_view kChange = "tfprof memory change";
// A place, and the `allocator` and its wanted `bytes` if they are known.
inline constexpr std::string_view kOutOfMemory = "tfprof out of memory";
// That note's allocator, if Linux has killed the process for lack of memory.
inline constexpr const char* kOomKiller = "oom killer";
// The `compiler`, the function's `name` and place, the caller's place with
// `caller_` in front, `ns`, and the `cause` with its `change` in words.
inline constexpr std::string_view kCompiled = "tfprof compiled";
// One `stage` of a `pipeline`, with the stage that it `feeds`, its `kind`,
// `name`, `is_parallel`, and its place with `made_` in front. Its function has
// `calls` as its name, a place, and `ops`: lines with the name, file, line and
// function of each, between tabs.
inline constexpr std::string_view kStage = "tfprof pipeline stage";
// The fields of digest::Loader.
inline constexpr std::string_view kLoader = "tfprof loader";
// `cores`, `cores_id`, and the CPU times so far, `own_ns` and `workers_ns`.
inline constexpr std::string_view kCoreUse = "tfprof core use";

// Keeps a text from ending its stat, and from being taken for a number.
inline std::string Escape(std::string_view text) {
  constexpr std::string_view kSpecial = "%#,=()[]{}\"'\t\n";
  constexpr std::string_view kFirst = "-0123456789 ";
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string escaped;
  for (const char c : text) {
    if (kSpecial.find(c) == std::string_view::npos &&
        (!escaped.empty() || kFirst.find(c) == std::string_view::npos)) {
      escaped += c;
    } else {
      escaped += {'%', kDigits[c / 16], kDigits[c % 16]};
    }
  }
  return escaped;
}

inline std::string Unescape(std::string_view escaped) {
  std::string text;
  for (std::size_t i = 0; i < escaped.size(); ++i) {
    const char* const digits = escaped.data() + i + 1;
    unsigned char code = 0;
    const bool is_code =
        escaped[i] == '%' && i + 2 < escaped.size() &&
        std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
    text += is_code ? static_cast<char>(code) : escaped[i];
    if (is_code) i += 2;
  }
  return text;
}

}  // namespace tfprof::notes

#endif  // TFPROF_PROTO_LAYOUTS_NOTES_H_
