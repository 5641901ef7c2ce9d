#ifndef TFPROF_TESTS_FUZZ_MUTATOR_H_
#define TFPROF_TESTS_FUZZ_MUTATOR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/unknown_field_set.h"

namespace tfprof::fuzz {

// An input that holds several messages or files has this between them.
inline constexpr absl::string_view kSeparator = "|~|";

// Changes inputs at random. A protobuf message with a changed byte seldom
// parses, so messages are mostly changed field by field.
class Mutator {
 public:
  explicit Mutator(std::uint64_t seed) : engine_(seed) {}

  std::size_t Below(std::size_t count) { return engine_() % count; }

  std::string Changed(absl::string_view input) {
    std::vector<std::string> parts = absl::StrSplit(input, kSeparator);
    // A part's chance follows its size.
    std::size_t place = Below(input.size() + 1);
    for (std::string& part : parts) {
      if (place < part.size() + kSeparator.size()) {
        Change(part);
        break;
      }
      place -= part.size() + kSeparator.size();
    }
    return absl::StrJoin(parts, kSeparator);
  }

 private:
  using Field = google::protobuf::UnknownField;
  using Fields = google::protobuf::UnknownFieldSet;

  void Change(std::string& bytes) {
    Fields fields;
    if (bytes.empty() || Below(16) == 0 || !fields.ParseFromString(bytes))
      return ChangeBytes(bytes);
    const int index = static_cast<int>(Below(fields.field_count()));
    switch (Below(12)) {
      case 0:
        fields.DeleteSubrange(index, 1);
        break;
      case 1:
        fields.AddField(Field(fields.field(index)));
        break;
      case 2:
        fields.AddVarint(1 + static_cast<int>(Below(24)), Number(0));
        break;
      default:
        Change(*fields.mutable_field(index));
    }
    fields.SerializeToString(&bytes);
  }

  void Change(Field& field) {
    if (field.type() == Field::TYPE_VARINT) {
      field.set_varint(Number(field.varint()));
    } else if (field.type() == Field::TYPE_FIXED64) {
      field.set_fixed64(Number(field.fixed64()));
    } else if (field.type() == Field::TYPE_LENGTH_DELIMITED) {
      Change(*field.mutable_length_delimited());
    }
  }

  void ChangeBytes(std::string& bytes) {
    const std::size_t place = Below(bytes.size() + 1);
    const std::size_t length = 1 + Below(8);
    const std::uint64_t number = Number(0);
    switch (Below(5)) {
      case 0:
        bytes.erase(place, length);
        break;
      case 1:
        bytes.insert(place, bytes.substr(Below(bytes.size() + 1), length));
        break;
      case 2:
        bytes.replace(place, 1, 1, static_cast<char>(engine_()));
        break;
      case 3:
        // Structs have their numbers at such places.
        bytes.replace(place / sizeof(number) * sizeof(number), sizeof(number),
                      reinterpret_cast<const char*>(&number), sizeof(number));
        break;
      default:
        // This makes a long number in a packed field.
        bytes.insert(place, length + 1, '\xff');
    }
  }

  // Arithmetic goes wrong at the ends of a type's range, and logic near the
  // values that it expects.
  std::uint64_t Number(std::uint64_t old) {
    const std::array<std::uint64_t, 8> anchors = {
        0,         old,       2 * old, UINT32_MAX,
        INT64_MAX, INT64_MAX, old / 2, std::uint64_t{1} << Below(64)};
    const std::uint64_t anchor = anchors[Below(anchors.size())];
    return anchor + Below(4) - 1;
  }

  std::mt19937_64 engine_;
};

}  // namespace tfprof::fuzz

#endif  // TFPROF_TESTS_FUZZ_MUTATOR_H_
