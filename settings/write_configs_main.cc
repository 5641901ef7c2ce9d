// write-configs FOLDER: writes default.yaml and schema.json from the table of
// keys. It is for developers, and is not installed.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files/files.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "base/text/wrap.h"
#include "settings/keys.h"
#include "settings/value_kinds.h"

namespace tfprof {
namespace {

constexpr const char* kSchemaStart = R"json({
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "$comment": "Generated from settings/keys.inc.",
  "title": "tfprof.yaml",
  "description": "The keys of tfprof's config file, with the usual ways to write their values. docs/configuration.md has the details.",
  "type": ["object", "null"],
  "additionalProperties": false,
  "not": {"type": "object", "required": ["steps", "windows"]},
  "properties": {
)json";

constexpr const char* kSchemaEnd = R"json(
  },
  "$defs": {
    "off": {"enum": ["off", "none", false]},
    "size": {"type": "string", "pattern": "^[0-9.]+ *([kKmMgGtT]i?[bB]?|[bB])$"},
    "time": {"anyOf": [
      {"type": "string", "pattern": "^[0-9.]+ *(ms|s|sec|m|min|h)$"},
      {"type": "number", "minimum": 0}]},
    "range": {"anyOf": [
      {"type": "string", "pattern": "^[(]?[0-9][-–0-9.,() ]*$"},
      {"type": "integer", "minimum": 1},
      {"type": "array", "items": {"$ref": "#/$defs/range"}, "minItems": 1}]},
    "ranks": {"anyOf": [
      {"$ref": "#/$defs/range"},
      {"const": 0},
      {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/range"}, {"const": 0}]}}]},
    "window": {"anyOf": [
      {"$ref": "#/$defs/range"},
      {"type": "object", "required": ["steps"], "additionalProperties": false,
       "properties": {"steps": {"$ref": "#/$defs/range"}}},
      {"type": "object", "required": ["for"], "additionalProperties": false,
       "properties": {"after": {"$ref": "#/$defs/time"}, "for": {"$ref": "#/$defs/time"}}}]},
    "windows": {"anyOf": [
      {"$ref": "#/$defs/off"},
      {"$ref": "#/$defs/window"},
      {"type": "array", "items": {"$ref": "#/$defs/window"}, "minItems": 1}]}
  }
}
)json";

absl::Status WriteConfigs(const Path& folder) {
  constexpr std::size_t kCommentWidth = 78;
  std::string defaults =
      "# Every key of tfprof.yaml, with its default. A key that is commented "
      "out\n"
      "# has no default. docs/configuration.md has the details.\n"
      "# Generated from settings/keys.inc.\n";
  std::vector<std::string> properties;
  for (const Key& key : AllKeys()) {
    std::vector<std::string> members = {"\"description\": " +
                                        JsonOf(key.description)};
    for (const absl::string_view line :
         absl::StrSplit(Wrap(key.description, kCommentWidth), '\n'))
      absl::StrAppend(&defaults, "\n# ", line);
    if (key.default_text.empty()) {
      absl::StrAppend(&defaults, "\n# ", key.name, ":\n");
    } else {
      absl::StrAppend(&defaults, "\n", key.name, ": ", key.default_text, "\n");
      members.push_back("\"default\": " + JsonOf(key.default_text));
    }
    members.push_back(key.schema);
    properties.push_back(absl::StrCat("    ", JsonOf(key.name), ": {\n      ",
                                      absl::StrJoin(members, ",\n      "),
                                      "\n    }"));
  }
  TFPROF_RETURN_IF_ERROR(
      WriteFileAtomically(folder / "default.yaml", defaults));
  return WriteFileAtomically(
      folder / "schema.json",
      absl::StrCat(kSchemaStart, absl::StrJoin(properties, ",\n"), kSchemaEnd));
}

}  // namespace
}  // namespace tfprof

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? tfprof::WriteConfigs(argv[1])
                : absl::InvalidArgumentError("Run `write-configs FOLDER`.");
  if (!status.ok()) tfprof::Say(status.message());
  return status.ok() ? 0 : 1;
}
