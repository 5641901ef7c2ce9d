# Parsing other people's headers is half of the build's time.
add_library(tfprof_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/generated/empty.cc)
file(CONFIGURE OUTPUT generated/empty.cc CONTENT "")
target_link_libraries(tfprof_precompiled PRIVATE absl::statusor protobuf::libprotobuf)
target_precompile_headers(tfprof_precompiled PRIVATE
  <algorithm> <chrono> <deque> <filesystem> <functional> <future> <map> <random> <set>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
  <absl/status/statusor.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>
  <absl/strings/str_join.h> <absl/strings/str_split.h>
  <google/protobuf/generated_message_reflection.h> <google/protobuf/map_entry.h>
  <google/protobuf/map_field.h> <google/protobuf/message.h>)

function(tfprof_use_precompiled_headers)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM tfprof_precompiled)
  endforeach()
endfunction()
