#ifndef TFPROF_ANALYSIS_WORDING_PLACES_H_
#define TFPROF_ANALYSIS_WORDING_PLACES_H_

#include <string>

#include "absl/strings/string_view.h"
#include "proto/causes.pb.h"

namespace tfprof::analysis {

// A name from the script, fit for a summary.
std::string NameText(absl::string_view name);
// "train.py:41".
std::string PlaceText(const digest::Place& place);
// "train.py:41, in step", or a holder's name.
std::string HolderText(const digest::Holder& holder);
// "850 B", "412 kB", "12.3 MB", "1.2 GB".
std::string BytesText(double bytes);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_WORDING_PLACES_H_
