#include "analysis/wording/places.h"

#include <array>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text/text.h"
#include "trace/samples/stack_meaning.h"

namespace tfprof::analysis {

std::string NameText(absl::string_view name) {
  constexpr std::size_t kMaxBytes = 1024;
  return ValidUtf8(name.substr(0, kMaxBytes));
}

std::string PlaceText(const digest::Place& place) {
  return absl::StrCat(trace::ShortPath(NameText(place.file())), ":",
                      place.line());
}

std::string HolderText(const digest::Holder& holder) {
  if (holder.has_place()) {
    return absl::StrCat(PlaceText(holder.place()), ", in ",
                        NameText(holder.place().function()));
  }
  return holder.name().empty() ? "code outside the script"
                               : NameText(holder.name());
}

std::string BytesText(double bytes) {
  constexpr std::array kUnits = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return absl::StrFormat("%.3g %s", bytes, kUnits[unit]);
}

}  // namespace tfprof::analysis
